//! The exports of the server's WebAssembly.

mod options;
mod state;

use std::cell::RefCell;

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{from_slice, json, to_writer};
use slackline_experiments::Config;
use slackline_reporter::{Calendar, Player, protocol::Document};
use slackline_rows::{Counts, Record};
use slackline_session::{ServerTime, Step};

use self::{options::Options, state::Server};
use crate::{
    command::Input,
    exchange::{Fallible, call, micros, put_numbers},
};

thread_local! {
    static SERVER: RefCell<Option<Server>> = const { RefCell::new(None) };
}

/// As [`call`], with the server.
fn serve(body: impl FnOnce(&mut Server, &[u8], &mut Vec<u8>) -> Fallible) -> isize {
    call(|input, output| {
        SERVER.with_borrow_mut(|it| {
            body(
                it.as_mut().ok_or("the server has not started")?,
                input,
                output,
            )
        })
    })
}

/// Reads an object of the game's. An error names the field, and no place in JSON that it never saw.
fn read<T: DeserializeOwned>(json: &[u8]) -> Fallible<T> {
    let value: serde_json::Value = from_slice(json)?;
    Ok(serde_path_to_error::deserialize(value)?)
}

fn time(ms: f64) -> Fallible<ServerTime> {
    micros(ms).map(ServerTime::new)
}

/// The input is the [`Options`].
#[unsafe(no_mangle)]
extern "C" fn server_start(now: f64, unix: f64) -> isize {
    call(|options, _| {
        let (info, config) = read::<Options>(options)?.check()?;
        let calendar = Calendar::new(time(now)?, micros(unix)?);
        SERVER.set(Some(Server::new(info, config, time(now)?, calendar)));
        Ok(())
    })
}

/// The input is an experiment file. If it names a model that it does not hold, the output says so,
/// and the file is run only if `must_run`. Nobody then gets that model's policy.
#[unsafe(no_mangle)]
extern "C" fn server_set_experiments(now: f64, must_run: bool) -> isize {
    serve(|server, file, output| {
        let experiments = Config::from_bytes(file)?;
        let fix =
            "this package reads no model file; apply the experiments, which stores their models";
        if let Some(why) = experiments.clone().load_models(|_| Err(fix)).pop() {
            *output = must_run.then(|| why.to_string().into()).ok_or(why)?;
        }
        server.set_experiments(experiments, time(now)?);
        Ok(())
    })
}

/// The input is the [`Document`] that the server holds and one that it is offered. The output says
/// whether the second descends from the first.
#[unsafe(no_mangle)]
extern "C" fn server_continues() -> isize {
    call(|documents, output| {
        let [held, offered]: [Document; 2] = from_slice(documents)?;
        Ok(to_writer(output, &offered.continues(&held))?)
    })
}

/// The input is an experiment file that the server will not follow. The output is the one to run
/// instead: its own, less whatever the other has stopped.
#[unsafe(no_mangle)]
extern "C" fn server_kept_beside() -> isize {
    serve(|server, file, output| {
        let kept = server.experiments().kept_beside(&Config::from_bytes(file)?);
        *output = kept.to_toml().into();
        Ok(())
    })
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Join {
    info: Player,
    match_id: String,
}

/// The input is a [`Join`]. `session` names them in later calls.
#[unsafe(no_mangle)]
extern "C" fn server_join(session: f64, now: f64) -> isize {
    serve(|server, input, _| {
        let Join { info, match_id } = read(input)?;
        server.join(session as u64, &info, &match_id, time(now)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn server_leave(session: f64, now: f64) -> isize {
    serve(|server, _, _| server.leave(session as u64, time(now)?))
}

/// The input is a packet from the client. The output says why, if it was refused.
#[unsafe(no_mangle)]
extern "C" fn server_receive(session: f64, now: f64) -> isize {
    serve(|server, packet, output| {
        let session = &mut server.member(session as u64)?.session;
        if let Err(why) = session.handle_datagram(time(now)?, packet) {
            *output = why.to_string().into();
        }
        Ok(())
    })
}

/// The output is when the next tick is due.
#[unsafe(no_mangle)]
extern "C" fn server_next_tick() -> isize {
    serve(|server, _, output| {
        put_numbers(output, &[server.next_tick().ms()]);
        Ok(())
    })
}

/// Runs a tick for every player, if one is due. The output is then its number.
#[unsafe(no_mangle)]
extern "C" fn server_tick(now: f64, unix: f64) -> isize {
    serve(|server, _, output| {
        let calendar = Calendar::new(time(now)?, micros(unix)?);
        if let Some(tick) = server.tick(time(now)?, calendar) {
            put_numbers(output, &[tick.number as f64]);
        }
        Ok(())
    })
}

/// The output is what the tick gave one player: a byte for the slots that are pending, and then
/// items. An item is a byte for its kind, and parts that each have two bytes for their length.
///
/// | kind | parts |
/// | --- | --- |
/// | 0, 1, 2: a step that was received, repeated or idle | its number, what is held, what acts once |
/// | 3: a packet to send | its bytes |
#[unsafe(no_mangle)]
extern "C" fn server_poll(session: f64) -> isize {
    serve(|server, _, output| {
        let session = &mut server.member(session as u64)?.session;
        output.push(session.pending().try_into()?);
        let mut put = |kind: u8, parts: &[&[u8]]| {
            output.push(kind);
            for part in parts {
                output.extend((part.len() as u16).to_le_bytes().iter().chain(*part));
            }
        };
        while let Some((number, step)) = session.poll_step() {
            let (kind, Input { held, once }) = match step {
                Step::Received { command, .. } => (0, command),
                Step::Repeated(command) => (1, command),
                Step::Idle => (2, Input::default()),
            };
            let number = (number.get() as f64).to_le_bytes();
            put(kind, &[&number, held.bytes(), once.bytes()]);
        }
        while let Some(packet) = session.poll_transmit() {
            put(3, &[packet]);
        }
        Ok(())
    })
}

/// The output is the `PlayerStatus` of `../src/player.ts`.
#[unsafe(no_mangle)]
extern "C" fn server_status(session: f64) -> isize {
    serve(|server, _, output| {
        let member = server.member(session as u64)?;
        let (subject, decision) = (member.reporter.subject(), member.session.decision());
        let arms = subject
            .enrollments
            .iter()
            .map(|it| (it.experiment.clone(), json!(it.arm)));
        let status = json!({
            "policy": subject.policy,
            "arms": serde_json::Map::from_iter(arms),
            "targetMs": decision.map(|it| it.target.ms()),
            "signalMs": decision.map(|it| it.signal.ms()),
            "flagged": member.is_flagged,
        });
        Ok(to_writer(output, &status)?)
    })
}

#[derive(Deserialize)]
struct Take {
    /// Where the rows are that were taken before.
    rows: Counts,
    /// Whether the server stops here.
    last: bool,
}

/// The input is a [`Take`]. The output is the `Output` of `../src/server.ts`: the records and the
/// warnings since the last call.
#[unsafe(no_mangle)]
extern "C" fn server_take() -> isize {
    serve(|server, input, output| {
        let Take { rows, last } = from_slice(input)?;
        let (records, warnings) = server.take(last);
        let line = |mut record: Record| {
            if let Record::Health(health) = &mut record {
                health.rows = rows;
            }
            serde_json::to_string(&record)
        };
        let lines = records
            .into_iter()
            .map(line)
            .collect::<Result<Vec<_>, _>>()?;
        Ok(to_writer(
            output,
            &json!({ "lines": lines, "warnings": warnings }),
        )?)
    })
}
