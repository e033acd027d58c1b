//! How every flag reads a share.

/// A share from 0 to 1, written `0.25` or `25%`.
pub fn share(text: &str) -> Result<f64, String> {
    let text = text.trim();
    let (digits, whole) = text.strip_suffix('%').map_or((text, 1.0), |d| (d, 100.0));
    let share = digits.trim().parse().map(|number: f64| number / whole);
    let share = share.ok().filter(|share| (0.0..=1.0).contains(share));
    share.ok_or_else(|| "expected a share from 0 to 1, such as 0.25 or 25%".to_owned())
}
