//! The dashboard over real HTTP, on a real Postgres. ../browser/ has the pages themselves.

mod access;
mod compare;
mod figures;
mod lab;
mod long_rows;
mod replay;
mod site;
