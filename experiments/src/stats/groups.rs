//! Groups units by cohort and arm, for reports and for a studio's own tables alike.

/// The parts of units: one for each cohort that a unit was in, or more.
#[derive(Clone, Debug)]
pub struct Groups<T> {
    /// By cohort and then by arm.
    pub cohorts: Vec<Vec<Vec<T>>>,
    /// Units seen in more than one arm, which are left out.
    pub in_two_arms: u64,
    /// Units in an arm or a cohort that was not named, which are left out.
    pub unknown: u64,
}

impl<T: Copy> Groups<T> {
    /// `labels` gives a part's unit, cohort and arm. `parts` must be sorted by unit and then by
    /// cohort, and they keep that order within each group.
    pub fn new<'a>(
        parts: &[T],
        cohorts: &[&str],
        arms: &[&str],
        labels: impl Fn(T) -> [&'a str; 3],
    ) -> Self {
        let mut groups = Self {
            cohorts: vec![vec![Vec::new(); arms.len()]; cohorts.len()],
            in_two_arms: 0,
            unknown: 0,
        };
        let index = |names: &[&str], name: &str| names.iter().position(|&it| it == name);
        for unit in parts.chunk_by(|&a, &b| labels(a)[0] == labels(b)[0]) {
            let [_, _, arm] = labels(unit[0]);
            if unit.iter().any(|&part| labels(part)[2] != arm) {
                groups.in_two_arms += 1;
                continue;
            }
            for parts in unit.chunk_by(|&a, &b| labels(a) == labels(b)) {
                match index(cohorts, labels(parts[0])[1]).zip(index(arms, arm)) {
                    Some((cohort, arm)) => groups.cohorts[cohort][arm].extend(parts),
                    None => groups.unknown += 1,
                }
            }
        }
        groups
    }
}
