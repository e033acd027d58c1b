use base64::prelude::{BASE64_STANDARD, Engine};
use slackline_experiments::{Change, Config, MAX_MODELS, Player};
use slackline_throttle::forecast::training::{WEIGHTS, encode};

use crate::{config, text};

fn model(number: usize) -> Vec<u8> {
    encode(&[number as f32 / 1e3; WEIGHTS])
}

/// Arms of which `b`, with the tester `bo`, names `path`.
fn arms(path: &str) -> String {
    format!(
        "arm = [{{ name = 'a' }}, {{ name = 'b', forced = 'bo', policy = 'forecast:model={path}' }}]"
    )
}

/// Experiment `name`, whose model was read from `path`.
fn file(name: &str, path: &str, bytes: &[u8]) -> Change {
    let mut file: Config = text(&arms(path))
        .replace("'e'", &format!("'{name}'"))
        .parse()
        .unwrap();
    assert_eq!(
        file.load_models(|policy| policy.clone().with_model(bytes)),
        []
    );
    Change::Apply(Box::new(file))
}

fn after(changes: &[Change]) -> Config {
    let step = |config: Config, change: &[Change]| config.changed(change).unwrap();
    changes.chunks(1).fold(Config::default(), step)
}

fn model_of_bo(config: &Config) -> Option<Vec<u8>> {
    let policy = config.assign(&Player::new("bo")).settings.policy?;
    policy.model_file().map(Vec::from)
}

#[test]
fn other_content_starts_a_phase_and_another_path_does_not() {
    let phase = |path, number| {
        let config = after(&[file("e", "one", &model(1)), file("e", path, &model(number))]);
        assert_eq!(model_of_bo(&config), Some(model(number)));
        config.experiments()[0].phase
    };
    assert_eq!((phase("two", 1), phase("one", 2)), (1, 2));
}

#[test]
fn a_model_in_the_file_reads_like_one_on_disk_and_a_bad_one_is_refused() {
    let table =
        |base64: &str| format!("[[model]]\nname = 'my.model'\nbase64 = '''\n{base64}\n'''\n");
    let read = |tables: String| (text(&arms("my.model")) + &tables).parse::<Config>();
    let base64 = BASE64_STANDARD.encode(model(1));
    let wrapped = table(&format!("{}\r\n{}", &base64[..76], &base64[76..]));
    let inside = Change::Apply(Box::new(read(wrapped).unwrap()));
    assert_eq!(inside, file("e", "my.model", &model(1)));
    for (tables, words) in [
        (
            table("?"),
            "line 7: model.my.model.base64: it is not base64",
        ),
        (table(&base64[..400]), "damaged"),
        (table(&base64).repeat(2), "two models are named"),
    ] {
        let refusal = read(tables).unwrap_err().to_string();
        assert!(refusal.contains(words), "{refusal}");
    }
}

#[test]
fn the_oldest_stopped_experiment_makes_room_for_a_model_and_live_ones_do_not() {
    let trial = |number: usize| {
        let experiment = format!("e{number}");
        [
            file(&experiment, "m", &model(number)),
            Change::Stop { experiment },
        ]
    };
    let all = Vec::from_iter((0..=MAX_MODELS).flat_map(trial));
    let config = Config::default().changed(&all).unwrap();
    let kept = config.experiments();
    assert_eq!((kept.len(), &*kept[0].name), (MAX_MODELS, "e1"));

    let mut too_many: Config = "[[default.cohort]]\nname = 'c'\npolicy = 'forecast:model=m'\n"
        .repeat(MAX_MODELS + 1)
        .parse()
        .unwrap();
    let mut models = (0..).map(model);
    let problems =
        too_many.load_models(|policy| policy.clone().with_model(&models.next().unwrap()));
    assert!(problems[0].message.contains("the limit is 32"));
    let refusal = config.changed(&[Change::Apply(Box::new(too_many))]);
    assert_eq!(refusal, Err(problems[0].clone()));
}

#[test]
fn an_arm_that_was_stored_with_a_path_stays_paused_when_it_gets_its_model() {
    let pause = Change::Pause {
        experiment: "e".into(),
        arm: Some("b".into()),
        cohort: None,
    };
    let stored = Change::Apply(Box::new(config(&arms("m"))));
    let config = after(&[stored, pause, file("e", "m", &model(1))]);
    assert_eq!(config.experiments()[0].arms[1].paused_in, ["all"]);
}
