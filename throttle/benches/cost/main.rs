//! What the throttle costs a server: `cargo bench -p slackline-throttle`.

mod fleet;
mod spectrum;

fn main() {
    spectrum::compare();
    fleet::compare();
}
