//! Random histories. They come in spells, since uniform noise never closes a breaker or fills a limit.

use std::time::Duration;

use resilix_core::policy::Request;
use resilix_core::random::{Random, SeededRandom};
use resilix_core::{Outcome, Priority, Verdict};

/// A request, with the seed of the draws that the policy gets for it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Call {
    pub(super) request: Request,
    pub(super) draws: u64,
}

/// How an attempt ends, with the seed of the draws that the policy gets for it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ending {
    pub(super) outcome: Outcome,
    pub(super) true_cost: Option<u32>,
    pub(super) draws: u64,
}

impl Ending {
    pub(super) const REJECTED: Self =
        Self { outcome: Outcome::new(Verdict::Rejected), true_cost: None, draws: 0 };
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Step {
    Admit(Call),
    /// The number picks one of the permits that are out.
    Settle(u32, Ending),
    Wait(Duration),
}

/// What calls are like for a while.
#[derive(Default)]
struct Spell {
    steps_left: u32,
    admit_percent: u32,
    trouble_percent: u32,
    /// The only kind of trouble, or `None` for every kind.
    trouble: Option<Verdict>,
    tick: Duration,
    tenants: u32,
    varied: bool,
}

pub(super) struct History {
    random: SeededRandom,
    steps: usize,
    spell: Spell,
}

const TROUBLES: [Verdict; 5] =
    [Verdict::Transient, Verdict::Timeout, Verdict::Overload, Verdict::Abandoned, Verdict::Rejected];

impl History {
    pub(super) fn new(seed: u64, steps: usize) -> Self {
        Self { random: SeededRandom::new(seed), steps, spell: Spell::default() }
    }

    fn below(&mut self, bound: u32) -> u32 {
        self.random.draw() % bound
    }

    pub(super) fn chance(&mut self, percent: u32) -> bool {
        self.below(100) < percent
    }

    fn pick<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.below(N as u32) as usize]
    }

    /// From nothing to a day.
    pub(super) fn gap(&mut self) -> Duration {
        Duration::from_millis(self.pick([0, 0, 0, 1, 70, 1_000, 9_000, 40_000, 200_000, 86_400_000]))
    }

    pub(super) fn call(&mut self) -> Call {
        let mut request = Request::new();
        if self.spell.varied {
            use Priority::{BestEffort, Bulk, Critical, Degraded};
            request.priority = self.pick([Critical, Critical, Degraded, BestEffort, Bulk]);
            request.cost = self.pick([1, 1, 1, 1, 0, 2, 5, 40, u32::MAX]);
            request.excess = self.pick([0, 0, 0, 30, 255]);
            (request.probe, request.queued) = (self.chance(3), self.chance(10));
        }
        if self.spell.tenants > 0 {
            let tenant = if self.chance(40) { 0 } else { self.below(self.spell.tenants) };
            request = request.with_tenant(tenant);
        }
        Call { request, draws: self.random.draw().into() }
    }

    pub(super) fn ending(&mut self) -> Ending {
        let verdict = if self.chance(self.spell.trouble_percent) {
            self.spell.trouble.unwrap_or_else(|| self.pick(TROUBLES))
        } else {
            self.pick([Verdict::Success, Verdict::Success, Verdict::Answered])
        };
        let mut outcome = Outcome::new(verdict);
        if verdict == Verdict::Overload && self.chance(30) {
            outcome = outcome.retry_after(self.gap());
        }
        let true_cost = (self.spell.varied && self.chance(20)).then(|| self.pick([0, 1, 3, 50]));
        Ending { outcome, true_cost, draws: self.random.draw().into() }
    }

    fn step(&mut self) -> Step {
        if self.spell.steps_left == 0 {
            let trouble = self.pick(TROUBLES);
            self.spell = Spell {
                steps_left: 10 + self.below(150),
                admit_percent: self.pick([35, 45, 50, 75]),
                trouble_percent: self.pick([0, 0, 5, 50, 100]),
                trouble: self.chance(50).then_some(trouble),
                tick: Duration::from_micros(self.pick([0, 7, 1_000, 20_000, 250_000, 1_000_000, 5_000_000])),
                tenants: self.pick([0, 0, 3, 10, 1_000]),
                varied: self.chance(40),
            };
        }
        self.spell.steps_left -= 1;
        match self.below(100) {
            0 => Step::Wait(self.gap()),
            1..20 => Step::Wait(self.spell.tick * self.below(4)),
            _ if self.chance(self.spell.admit_percent) => Step::Admit(self.call()),
            _ => Step::Settle(self.random.draw(), self.ending()),
        }
    }

    /// The next stretch of the history, which may stop anywhere in a spell.
    pub(super) fn stretch(&mut self) -> Vec<Step> {
        (0..self.steps).map(|_| self.step()).collect()
    }
}
