use crate::Folder;

const FILE: &str = r#"
    default.policy = "crossings"

    [[experiment]]
    name = "e"
    seed = "seed"
    cohort = [{ name = "console", platform = "console" }, { name = "pc", platform = "pc" }]
    arm = [
        { name = "one", weight = 0.2, policy = "acf" },
        { name = "two", weight = 0.8, policy = "psd", forced = ["007"] },
    ]
"#;

/// In GrowthBook's published cases, this seed hashes `a` to 0.0505 and `b` to 0.2696.
#[test]
fn assign_says_which_arm_and_why() {
    let folder = Folder::with("e.toml", FILE);
    let ask = "assign e.toml --attr platform=pc --player";
    folder.says(
        &format!("{ask} a"),
        r#"e: arm one (cohort "pc"; player "a" hashes to 0.0505, within [0.0000, 0.2000))"#,
    );
    let answer = folder.json(&format!("{ask} b"));
    assert!(
        answer["policy"] == "psd" && answer["enrollments"][0]["arm"] == "two",
        "{answer}"
    );
    folder.says(&format!("{ask} 007"), "forced as a tester");
    folder.says(
        "assign e.toml --player a",
        "not enrolled (no cohort holds platform",
    );
    folder.says("assign e.toml --player a", "gets crossings.");
    folder.refuses(
        "assign e.toml --player a --attr platfrom=pc",
        "expected platform, region",
    );
    folder.refuses("assign gone.toml --player a", "gone.toml");
}

#[test]
fn checking_a_file_makes_no_database_and_other_commands_want_one() {
    let folder = Folder::with("e.toml", FILE);
    folder.says("experiment check e.toml", "would change: ~ default.policy");
    for line in ["experiment list", "experiment kill", "report", "power"] {
        folder.refuses(line, "there is no database");
    }
    folder.put("empty.toml", "# Only a comment");
    for line in ["experiment check empty.toml", "experiment apply empty.toml"] {
        folder.refuses(line, "empty.toml: there is nothing in it to apply");
    }
    assert!(!folder.0.path().join(".slackline").exists());
}

#[test]
fn an_experiment_goes_from_a_file_to_a_promotion() {
    let folder = Folder::with("e.toml", FILE);
    folder.put("bad.toml", FILE.replace("0.8", "0.9"));
    folder.put(
        "even.toml",
        FILE.replace("0.8", "0.5").replace("0.2", "0.5"),
    );
    let _postgres = folder.postgres();
    let says = |line: &str, words| folder.says(&format!("experiment {line}"), words);
    let refuses = |line: &str, words| folder.refuses(&format!("experiment {line}"), words);

    folder.refuses("report", "has no experiment");
    says("apply e.toml --actor ada --reason first", "Version 1:");
    folder.says("report", "There are no rows yet.");
    says("ramp e 25%", "coverage: 1 -> 0.25");
    says("apply e.toml", "Nothing changed; this is still version 2.");
    says("check even.toml", "phase: 1 -> 2");
    refuses(
        "apply bad.toml",
        "bad.toml: line 4: experiment.e: the arms' weights",
    );
    refuses("apply even.toml --if-version 1", "at version 2");
    refuses("ramp e 25", "25%");
    refuses("promote e three", "expected one or two");
    refuses("show 9", "no version 9");
    says("pause e --arm two --cohort pc", "Version 3:");
    says("list", "running, phase 1, coverage 25%");
    says("list", "two 80.0% psd (paused in pc)");
    says(
        "resume e",
        "Still paused: arm two in pc. To resume an arm, name it with --arm",
    );
    says("kill", "The kill switch is on");
    folder.says("report", "phase 1 (killed).");
    says("kill --off", "Version 5:");
    refuses("promote e two --cohort console", "it has no rows there");
    says("promote e two --cohort console --force", "Version 6:");
    says("stop e", "stopped");
    folder.says("report", "phase 1 (stopped).");
    folder.says("report", "Verdict for console: undecided.");
    says("history e", "apply by ada: first");
    assert_eq!(folder.json("experiment history")[0]["action"], "stop");

    folder.put("live.toml", folder.start("experiment show").ends_with(0));
    for (platform, policy) in [("console", "psd"), ("pc", "crossings")] {
        assert_eq!(
            folder.json(&format!(
                "assign live.toml --player a --attr platform={platform}"
            ))["policy"],
            policy
        );
    }
    says("check live.toml", "changes nothing");

    folder.put("v2.toml", folder.start("experiment show 2").ends_with(0));
    says("apply v2.toml", "Still promoted: arm two of e in console.");
    says("rollback 2", "- default.cohort.console (from e)");
    says("rollback 2", "Still paused: arm two in pc.");
    refuses("rollback 99", "no version 99");
}
