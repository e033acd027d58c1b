//! Stored experiments, the audit trail, guardrails and the admin API.
