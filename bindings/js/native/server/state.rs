//! A server's players, their arms and their rows, all on one thread.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem::take,
};

use slackline_experiments::Config as Experiments;
use slackline_reporter::{Assigner, Calendar, Health, Player, Reporter, ServerInfo, TickSample};
use slackline_rows::Record;
use slackline_session::{Config, Event, ServerSession, ServerTime, Tick, TickClock};

use crate::{command::Input, exchange::Fallible};

const OVERLOADED: &str = "over a tenth of the ticks ran 8 ms late or more, so commands starve whatever \
    the policy; call ticks() when untilTick() says, and keep long work off the event loop";

pub struct Member {
    player: Player,
    pub session: ServerSession<Input>,
    pub reporter: Reporter,
    pub is_flagged: bool,
}

/// What waits for JavaScript to take it.
#[derive(Default)]
struct Outputs {
    records: Vec<Record>,
    warnings: BTreeSet<String>,
    health: Health,
}

impl Outputs {
    fn put(&mut self, record: Record) {
        self.health.note_record(&record);
        self.records.push(record);
    }

    fn report_events(&mut self, member: &mut Member) {
        while let Some(event) = member.session.poll_event() {
            self.health.note_event(&event);
            member.is_flagged |= matches!(event, Event::Flagged(_));
            match event {
                Event::Warning(warning) => drop(self.warnings.insert(warning.to_string())),
                event => member.reporter.handle_event(event, &mut |it| self.put(it)),
            }
        }
    }
}

pub struct Server {
    info: ServerInfo,
    config: Config,
    assigner: Assigner,
    ticks: TickClock,
    /// The health rows count time from here.
    started: ServerTime,
    calendar: Calendar,
    /// By session.
    members: BTreeMap<u64, Member>,
    /// How many players each match has.
    matches: BTreeMap<String, u32>,
    /// In the last health row, so that the warning is not repeated.
    was_overloaded: bool,
    outputs: Outputs,
}

impl Server {
    pub fn new(info: ServerInfo, config: Config, now: ServerTime, calendar: Calendar) -> Self {
        Self {
            assigner: Assigner::new(info.clone(), Experiments::default()),
            info,
            config,
            ticks: TickClock::new(&config, now),
            started: now,
            calendar,
            members: BTreeMap::new(),
            matches: BTreeMap::new(),
            was_overloaded: false,
            outputs: Outputs::default(),
        }
    }

    pub fn experiments(&self) -> &Experiments {
        self.assigner.experiments()
    }

    /// Moves each player whose arm or policy changes.
    pub fn set_experiments(&mut self, experiments: Experiments, now: ServerTime) {
        self.assigner = Assigner::new(self.info.clone(), experiments);
        self.outputs.warnings.extend(self.assigner.warnings());
        for member in self.members.values_mut() {
            let old = member.reporter.subject().clone();
            let (policies, subject) =
                self.assigner
                    .assign(&member.player, &old.match_id, old.session);
            if policies != *member.session.policies() || subject != *old {
                // This closes the open row, which still gets the old labels.
                member.session.set_policies(now, &policies);
                self.outputs.report_events(member);
                member
                    .reporter
                    .relabel(subject.into(), &mut |it| self.outputs.put(it));
            }
        }
    }

    pub fn join(
        &mut self,
        session: u64,
        player: &Player,
        match_id: &str,
        now: ServerTime,
    ) -> Fallible {
        player.check(match_id)?;
        let (policies, subject) = self.assigner.assign(player, match_id, session);
        *self.matches.entry(match_id.to_owned()).or_default() += 1;
        self.outputs.health.player(&subject);
        let member = Member {
            player: player.clone(),
            session: ServerSession::new(&self.config, &policies, now),
            reporter: Reporter::new(subject.into(), self.calendar),
            is_flagged: false,
        };
        self.members.insert(session, member);
        Ok(())
    }

    pub fn member(&mut self, session: u64) -> Fallible<&mut Member> {
        Ok(self
            .members
            .get_mut(&session)
            .ok_or("the player has left")?)
    }

    pub fn leave(&mut self, session: u64, now: ServerTime) -> Fallible {
        let mut member = self.members.remove(&session).ok_or("the player has left")?;
        let match_id = &member.reporter.subject().match_id;
        self.matches.retain(|id, players| {
            *players -= u32::from(id == match_id);
            *players > 0
        });
        member.session.close(now);
        self.outputs.report_events(&mut member);
        member.reporter.finish(&mut |it| self.outputs.put(it));
        Ok(())
    }

    pub fn next_tick(&self) -> ServerTime {
        self.ticks.next_tick()
    }

    /// Runs the next tick for every player, if it is due.
    pub fn tick(&mut self, now: ServerTime, calendar: Calendar) -> Option<Tick> {
        // Taken before the poll, which skips the ticks of a long stall.
        let lateness = now - self.ticks.next_tick();
        let tick = self.ticks.poll(now)?;
        self.calendar.follow(calendar);
        for member in self.members.values_mut() {
            member.reporter.follow_calendar(self.calendar);
            member.session.handle_tick(tick);
            self.outputs.report_events(member);
        }
        let sample = TickSample {
            at: ServerTime::ZERO + (now - self.started),
            lateness,
            hitch: self.config.is_hitch(lateness),
            matches: self.matches.len() as u32,
        };
        if self.outputs.health.tick(sample) {
            let (name, calendar) = (&self.info.name, self.health_calendar());
            let row = self
                .outputs
                .health
                .close(name, self.members.len(), calendar);
            let is_overloaded = row.iter().any(|it| it.hitches * 10 > it.ticks);
            if is_overloaded && !self.was_overloaded {
                self.outputs.warnings.insert(OVERLOADED.into());
            }
            self.was_overloaded = is_overloaded;
            self.outputs.records.extend(row.map(Record::from));
        }
        Some(tick)
    }

    fn health_calendar(&self) -> Calendar {
        Calendar::new(ServerTime::ZERO, self.calendar.unix_us(self.started))
    }

    /// The records and the warnings since the last call. The `last` call says that the server stops.
    pub fn take(&mut self, last: bool) -> (Vec<Record>, BTreeSet<String>) {
        if last {
            let (name, calendar) = (&self.info.name, self.health_calendar());
            let row = self
                .outputs
                .health
                .finish(name, self.members.len(), calendar);
            self.outputs.records.extend(row.map(Record::from));
        }
        (
            take(&mut self.outputs.records),
            take(&mut self.outputs.warnings),
        )
    }
}
