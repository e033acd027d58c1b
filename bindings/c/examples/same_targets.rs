//! Gives Slackline's own game server the packets in a trace of the C++ example, and fails unless it
//! answers every tick alike: the same target, acknowledgement and number of steps.
//!
//! The packets go in and out as bytes, written from docs/protocol.md. Nothing of the C library runs.

use std::{collections::BTreeMap, error::Error, fs::File, io::BufRead, io::BufReader};

use slackline_game::{ClientId, Commit, Host, Policies, Server, ServerConfig};
use slackline_throttle::{Micros, ServerTime};

const CLIENT: ClientId = ClientId(0);

fn put_uint(bytes: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
}

fn zigzag(value: i64) -> i64 {
    (value << 1) ^ (value >> 63)
}

fn packet(kind: u8, uints: &[i64]) -> Vec<u8> {
    let mut bytes = vec![1, kind];
    (uints.iter()).for_each(|&value| put_uint(&mut bytes, value as u64));
    bytes
}

/// The zigzag numbers in `bytes`.
fn ints(bytes: &[u8]) -> impl Iterator<Item = i64> {
    bytes.split_inclusive(|&byte| byte < 0x80).map(|number| {
        let value = (number.iter().rev()).fold(0, |all, &byte| all << 7 | i64::from(byte & 0x7f));
        (value >> 1) ^ -(value & 1)
    })
}

/// One tick as the trace has it: the steps, and then the target and `wanted` if there was an update.
struct Answer(Vec<i64>);

impl Host for Answer {
    fn send(&mut self, _: ClientId, bytes: &[u8]) {
        match bytes {
            [1, 4, start @ ..] => self.0.extend(ints(start).skip(1).take(1).chain([0])),
            [1, 5, _flags, update @ ..] => self.0.extend(ints(update).skip(2).take(2)),
            _ => {}
        }
    }

    fn committed(&mut self, _: ClientId, _: &Commit) {
        self.0[0] += 1;
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("name a trace")?;
    let mut config = ServerConfig::default();
    let mut servers = BTreeMap::<i64, (Server, String)>::new();
    let (mut equal, mut changes) = (BTreeMap::<String, u64>::new(), 0);
    for (index, line) in BufReader::new(File::open(path)?).lines().enumerate() {
        let line = line?;
        let (kind, rest) = line.split_once(' ').ok_or("a line has one word")?;
        let numbers: Vec<i64> = rest.split(' ').map_while(|it| it.parse().ok()).collect();
        let &[player, now, ref fields @ ..] = &numbers[..] else {
            return Err(format!("line {} is too short", index + 1).into());
        };
        if kind == "timing" {
            (config.timing.quantum, config.timing.tick) = (Micros::new(player), Micros::new(now));
            continue;
        }
        let (now, mut answer) = (ServerTime::new(now), Answer(vec![0]));
        if kind == "policy" {
            let text = rest.rsplit(' ').next().unwrap_or_default().to_owned();
            let policies = Policies::new(text.parse()?);
            if let Some((server, policy)) = servers.get_mut(&player) {
                server.set_policies(now, CLIENT, &policies, &mut answer);
                changes += u32::from(std::mem::replace(policy, text) != *policy);
            } else {
                let mut server = Server::new(config.clone(), now)?;
                server.connect(now, CLIENT, &policies)?;
                servers.insert(player, (server, text));
            }
            continue;
        }
        let (server, policy) = servers.get_mut(&player).ok_or("a player has no policy")?;
        let bytes = match (kind, fields) {
            ("probe", &[epoch, sent, ..]) => packet(1, &[epoch, 0, zigzag(sent)]),
            ("commands", &[epoch, sent, sequence, offset, first, ref made_with @ ..]) => {
                let [s, o, f] = [sent, offset, first].map(zigzag);
                let mut bytes = packet(2, &[epoch, 0, sequence, s, o, 0, 0, 0, 0, 0, f]);
                bytes.push(made_with.len().try_into()?);
                for (this, before) in made_with.iter().zip([&offset].into_iter().chain(made_with)) {
                    bytes.push(1 << 6);
                    put_uint(&mut bytes, zigzag(this - before) as u64);
                }
                bytes
            }
            ("tick", theirs) => {
                server.tick(now, &mut answer);
                if answer.0 != theirs {
                    let (line, ours) = (index + 1, answer.0);
                    return Err(format!("line {line}, {policy}: {theirs:?} is not {ours:?}").into());
                }
                *equal.entry(policy.clone()).or_default() += u64::from(theirs.len() > 1);
                continue;
            }
            _ => return Err(format!("line {} is of no known kind", index + 1).into()),
        };
        // A packet that only one of the two refuses shows in the next tick.
        let _ = server.receive(now, CLIENT, &bytes, &mut answer);
    }
    if equal.is_empty() || equal.values().any(|&count| count == 0) {
        return Err("the trace has a policy with no target to compare".into());
    }
    for (policy, count) in equal {
        println!("{count:>7} targets equal under {policy}");
    }
    println!("{changes:>7} changes of policy");
    Ok(())
}
