//! Choosing a size's winner. Close leaders run in interleaved rounds, so that a drifting clock favours none, and drop
//! out as soon as they are clearly behind. The winner is then checked at the size itself.

use std::time::{Duration, Instant};

use super::Contest;
use crate::backend::Timing;
use crate::engine::bench::Outcome;
use crate::engine::meter::Activity;
use crate::engine::reporter::Flow;
use crate::engine::session::Session;
use crate::store::Rigour;
use crate::target::Platform;
use crate::worker::{Request, Sample};

/// How races go on one kind of device.
struct Course {
    /// A probe joins the race if it is within this factor, and this many microseconds, of the best.
    margin: f64,
    slack: f64,
    /// A sample is as many launches as take this many microseconds.
    sample_microseconds: f64,
    most_launches: f64,
    /// Below this many microseconds, launches are replayed.
    replayed_below: f64,
}

const CPU: Course =
    Course { margin: 1.15, slack: 5.0, sample_microseconds: 1500.0, most_launches: 500.0, replayed_below: 0.0 };
const GPU: Course =
    Course { margin: 1.06, slack: 3.0, sample_microseconds: 200.0, most_launches: 24.0, replayed_below: 60.0 };

/// After each round, how many runners may go on, and by what factor a runner's best sample may trail the leader.
const ROUNDS: [(usize, f64); 7] = [(8, 1.08), (5, 1.04), (4, 1.02), (3, 1.015), (3, 1.01), (2, 1.01), (2, 1.01)];
/// So many runners start, or of a large field one in so many, up to a limit.
const RUNNERS: (usize, usize, usize) = (20, 20, 100);

/// A final repeats each round up to this many times, and lets that many times the runners start, from further behind.
pub const MOST_LAPS: usize = 4;

const MOST_RACES: usize = 3;
const SUSTAINED_MICROSECONDS: f64 = 3000.0;

/// A launch this long averages out its own noise, and needs only a short race.
const LONG_MICROSECONDS: f64 = 20e3;

/// Kernels that have won elsewhere join a race from further behind, since one probe can be unlucky.
const CHAMPION_MARGIN: f64 = 1.4;

/// After a stop, leaders are checked for this long, so that they can be kept as winners.
const SALVAGE_TIME: Duration = Duration::from_secs(3);

impl Contest<'_> {
    /// Gives a size its winner, from the kernels that have been probed there.
    pub fn crown(&mut self, session: &mut Session<'_>, row: usize) -> Flow {
        let start = Instant::now();
        let raced = self.decide(session, row, None)?;
        if !self.rows[row].too_large {
            let modelled = self.cost.race(&self.rows[row].size, self.entries.len() as f64);
            session.reporter.meter.credit(self.task.number, Activity::Race, modelled, raced.then(|| start.elapsed()));
        }
        self.confirm(session, row)
    }

    /// Races a size's leaders whether or not they have raced before. It takes about the square of `laps` times as long.
    pub fn hold_final(&mut self, session: &mut Session<'_>, row: usize, laps: usize) -> Flow {
        let victor = self.race(session, row, self.runners(row, laps), laps)?;
        self.decide(session, row, victor)?;
        self.confirm(session, row)
    }

    /// Races until the fastest time is that of the latest race's victor. False if no race was needed.
    ///
    /// A device that has heated up is slower, so a time from before a race can lead without being better. Its kernel
    /// then has its turn beside the victor. If that goes on, all that still lead run in one last race.
    fn decide(&mut self, session: &mut Session<'_>, row: usize, mut victor: Option<usize>) -> Flow<bool> {
        for _ in 0..MOST_RACES {
            let mut runners = self.runners(row, 1);
            if !self.is_open(row, &runners) && victor.is_none_or(|victor| self.ahead_of(row, victor).is_empty()) {
                return Ok(victor.is_some());
            }
            runners.extend(victor.filter(|victor| !runners.contains(victor)));
            victor = self.race(session, row, runners, 1)?;
        }
        if let Some(victor) = victor {
            let stale = self.ahead_of(row, victor);
            if !stale.is_empty() {
                self.race(session, row, [stale, vec![victor]].concat(), 1)?;
            }
        }
        Ok(true)
    }

    fn ahead_of(&self, row: usize, entry: usize) -> Vec<usize> {
        let own = self.cell(row, entry).microseconds().unwrap_or(0.0);
        self.times(row).filter(|other| other.1 < own).map(|other| other.0).collect()
    }

    /// Checks the best kernel of a size as its times stand, and the next if it is wrong, and makes it the winner.
    pub fn confirm(&mut self, session: &mut Session<'_>, row: usize) -> Flow {
        let (start, mut checked) = (Instant::now(), false);
        if let Some(former) = self.rows[row].winner.take() {
            self.entries[former].wins = self.entries[former].wins.saturating_sub(1);
        }
        while let Some((entry, code)) = self.favourite(row).and_then(|entry| Some((entry, self.code(entry)?))) {
            if self.cell(row, entry).rigour() == Some(Rigour::Verified) {
                self.rows[row].winner = Some(entry);
                self.entries[entry].wins += 1;
                self.announce(session, row);
                let modelled = self.cost.verify(&self.rows[row].size);
                session.reporter.meter.credit(
                    self.task.number,
                    Activity::Verify,
                    modelled,
                    checked.then(|| start.elapsed()),
                );
                break;
            }
            session.reporter.checkpoint()?;
            self.show(session, row, entry);
            let outcome = session.bench.run_one(session.reporter, self.place(row, 2), Request::Verify(code))?;
            self.record(session, row, [(entry, outcome)], Rigour::Verified)?;
            checked = true;
        }
        Ok(())
    }

    /// When a run ends early, makes winners of as many leaders as can be checked in a moment.
    pub fn salvage(&mut self, session: &mut Session<'_>) -> Flow {
        self.cancel_orders(session);
        let start = Instant::now();
        for row in 0..self.rows.len() {
            if self.rows[row].winner.is_none() && start.elapsed() < SALVAGE_TIME {
                self.confirm(session, row)?;
            }
        }
        Ok(())
    }

    /// The fastest entry or, within noise of it, the raced one that has won most elsewhere.
    fn favourite(&self, row: usize) -> Option<usize> {
        let ranking = self.ranking(row);
        let &(fastest, best) = ranking.first()?;
        let tied = ranking.iter().take_while(|other| other.1 <= best * (1.0 + self.noise())).map(|other| other.0);
        let rivals = tied.filter(|&entry| entry == fastest || self.cell(row, entry).rigour() >= Some(Rigour::Raced));
        rivals.min_by_key(|&entry| std::cmp::Reverse((self.entries[entry].wins, self.cell(row, entry).rigour())))
    }

    /// The entries that could be the best. A lone launch and a race's sample can differ by more than the margin, so a
    /// probe is judged beside the best probe, and a race's time beside the best of those.
    fn runners(&self, row: usize, laps: usize) -> Vec<usize> {
        let (mut ranking, course) = (self.ranking(row), self.course());
        let Some(&(_, best)) = ranking.first() else { return Vec::new() };
        let best_raced = ranking.iter().find(|timed| !self.is_unraced(row, timed.0)).map_or(best, |timed| timed.1);
        let best_probe = self.rows[row].best_probe.filter(|&time| time <= CHAMPION_MARGIN * best + 3.0 * course.slack);
        let standard = |entry: usize| if self.is_unraced(row, entry) { best_probe.unwrap_or(best) } else { best_raced };
        ranking.retain(|&(entry, time)| {
            let margin =
                course.margin.powi(laps as i32).max(if self.entries[entry].wins > 0 { CHAMPION_MARGIN } else { 1.0 });
            time <= standard(entry) * margin + course.slack
        });
        // The fastest of all and the fastest so far in a race are sure of a place.
        let lag = |&(entry, time): &(usize, f64)| {
            if time == best || time == best_raced { 0.0 } else { time / standard(entry) }
        };
        ranking.sort_by(|a, b| lag(a).total_cmp(&lag(b)));
        let usual = (self.times(row).count() / RUNNERS.1).clamp(RUNNERS.0, RUNNERS.2);
        let most = if best > LONG_MICROSECONDS { 6 } else { usual };
        ranking.into_iter().map(|runner| runner.0).take(most * laps).collect()
    }

    /// Whether a race of these could change the result. The newcomers count as such only once.
    fn is_open(&mut self, row: usize, runners: &[usize]) -> bool {
        let newcomers = std::mem::take(&mut self.rows[row].newcomers);
        self.leader(row).is_some_and(|leader| self.is_unraced(row, leader.0))
            || runners.iter().any(|&entry| self.is_unraced(row, entry) && newcomers.contains(&entry))
    }

    fn is_unraced(&self, row: usize, entry: usize) -> bool {
        self.cell(row, entry).rigour() == Some(Rigour::Probed)
    }

    /// Returns the victor, unless all failed.
    fn race(&mut self, session: &mut Session<'_>, row: usize, runners: Vec<usize>, laps: usize) -> Flow<Option<usize>> {
        let (globals, best) = (self.task.globals(), self.leader(row).map_or(0.0, |leader| leader.1));
        let count = |name: &str| globals.int(name).clamp(1, 1000) as f64;
        // The config's own counts are honoured while a sample stays short, and the rounds few.
        let launches = (self.course().sample_microseconds / best).min(self.course().most_launches);
        let launches = launches.max(count("EnqueuesPerSync").min(LONG_MICROSECONDS / best)).ceil().max(1.0) as u32;
        let most_rounds = if best > LONG_MICROSECONDS { 2 } else { ROUNDS.len() };
        let least_rounds = ((count("SyncsPerBenchmark") * count("NumBenchmarks")) as usize)
            .max(if best > LONG_MICROSECONDS { 1 } else { 3 });
        let timing = if best < self.course().replayed_below { Timing::Replayed } else { Timing::Plain };
        let warmups = (globals.int("NumWarmups").max(0) as f64).min(LONG_MICROSECONDS / best) as u32;

        let mut running: Vec<(usize, Vec<f64>)> = runners.into_iter().map(|entry| (entry, Vec::new())).collect();
        let (mut results, mut dropped) = (Vec::new(), Vec::new());
        for round in 0..most_rounds * laps {
            let (places, margin) = ROUNDS[round / laps];
            let (places, margin) = (places * (laps - round % laps), margin.powi((laps - round % laps) as i32));
            session.reporter.checkpoint()?;
            let Some(first) = running.first().filter(|_| running.len() > 1 || round < least_rounds) else { break };
            self.show(session, row, first.0);
            // The order turns round each time, so that no runner always follows the same other.
            if round % 2 == 1 {
                running.reverse();
            }
            // A final's last few run for long enough to meet the power limit, as they will in use.
            let is_sustained = laps > 1 && running.len() <= ROUNDS[0].0 && timing == Timing::Plain;
            let launches =
                if is_sustained { launches.max((SUSTAINED_MICROSECONDS / best).min(50.0) as u32) } else { launches };
            let sample = |runner: &(usize, Vec<f64>)| {
                Some(Sample {
                    code: self.code(runner.0)?,
                    warmups: if round == 0 { warmups } else { 0 },
                    launches,
                    timing,
                })
            };
            let samples: Vec<Sample> = running.iter().filter_map(sample).collect();
            let outcomes =
                session.bench.run(session.reporter, self.place(row, launches + warmups), &samples, |samples| {
                    Request::Sample(samples.to_vec())
                })?;
            for ((entry, mut times), outcome) in std::mem::take(&mut running).into_iter().zip(outcomes) {
                match outcome {
                    Outcome::Microseconds(time) => {
                        times.push(time);
                        times.sort_by(f64::total_cmp);
                        running.push((entry, times));
                    }
                    other => results.push((entry, other)),
                }
            }
            running.sort_by(|a, b| median(&a.1).total_cmp(&median(&b.1)));
            let leader = running.first().map_or(0.0, |leader| median(&leader.1));
            let mut place = 0..;
            let behind =
                running.extract_if(.., |(_, times)| place.next() >= Some(places) || times[0] > leader * margin);
            dropped.extend(behind.map(|(entry, times)| (entry, median(&times), median(&times) / leader)));
        }
        // The later rounds may have been slower for all, which must not put those that dropped out in the lead.
        let victor = running.first().map(|(entry, times)| (*entry, median(times)));
        let placed = |(entry, time, lag): (usize, f64, f64)| {
            (entry, Outcome::Microseconds(time.max(victor.map_or(0.0, |victor| lag * victor.1))))
        };
        results.extend(dropped.into_iter().map(placed));
        results.extend(running.into_iter().map(|(entry, times)| (entry, Outcome::Microseconds(median(&times)))));
        self.record(session, row, results, Rigour::Raced)?;
        Ok(victor.map(|victor| victor.0))
    }

    fn course(&self) -> &'static Course {
        if self.target.platform() == Platform::Cpu { &CPU } else { &GPU }
    }
}

/// Of sorted times; the lower one of an even count, since disturbances only ever add time.
fn median(times: &[f64]) -> f64 {
    times[(times.len() - 1) / 2]
}
