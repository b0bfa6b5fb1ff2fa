//! What one process knows and holds of the fleet's bucket. It does no I/O, and is told the time.
//!
//! Calls that find no token here add their cost to the next order. One order is with Redis at a
//! time, so a busy process sends few, and asks for no more than its calls are waiting for.

use std::mem;
use std::task::Waker;
use std::time::Duration;

use resilix_core::policy::Request;
use tokio::time::Instant;

use super::FleetRate;

/// Tokens that go unused for this long are given back.
const SHELF_LIFE: Duration = Duration::from_millis(100);
/// Only the head of a queue asks, so it orders this much of the rate for the calls behind it.
const QUEUE_LOOKAHEAD: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Decision {
    Admit,
    /// The call is to wait for an order's answer, for this long at most.
    Await(Duration),
    /// The bucket cannot have enough for this long.
    Refuse(Duration),
    /// Redis is away.
    AskLocally,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Order {
    /// Below zero, it is a debt.
    pub(super) returned: i64,
    pub(super) wanted: u32,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Answer {
    pub(super) granted: u32,
    pub(super) left: f64,
}

/// The calls that wait for one order.
#[derive(Debug)]
struct Round {
    number: u16,
    since: Instant,
    wanted: u32,
    wakers: Vec<Waker>,
}

#[derive(Debug)]
pub(super) struct Ledger {
    rate: FleetRate,
    /// Granted and not yet spent. Below zero, it is spent and not yet charged.
    held: i64,
    held_until: Instant,
    /// What the bucket had at the latest answer.
    left: f64,
    left_at: Instant,
    /// Whether the latest answer fell short of its order.
    short: bool,
    away: bool,
    rounds: u16,
    sent: Option<Round>,
    next: Option<Round>,
}

impl Ledger {
    pub(super) fn new(rate: FleetRate, now: Instant) -> Self {
        let left = rate.burst.into();
        Self {
            rate,
            held: 0,
            held_until: now,
            left,
            left_at: now,
            short: false,
            away: false,
            rounds: 0,
            sent: None,
            next: None,
        }
    }

    /// Whether Redis failed or is late. Lateness is seen here so that no call depends on the task
    /// that sends orders.
    pub(super) fn is_away(&self, now: Instant) -> bool {
        self.away || self.patience(now).is_zero()
    }

    fn patience(&self, now: Instant) -> Duration {
        let oldest = self.sent.as_ref().or(self.next.as_ref());
        self.rate.timeout.saturating_sub(oldest.map_or(Duration::ZERO, |round| now - round.since))
    }

    /// What this process could have, if no other has spent any since the latest answer.
    pub(super) fn available(&self, now: Instant) -> f64 {
        (self.left + self.rate.tokens_in(now - self.left_at)).min(self.rate.burst.into()) + self.held as f64
    }

    pub(super) fn admit(&mut self, request: &mut Request, waker: Option<&Waker>, now: Instant) -> Decision {
        let cost = request.cost;
        if self.is_away(now) {
            return Decision::AskLocally;
        }
        if cost == 0 || (self.held >= cost.into() && now < self.held_until) {
            self.held -= i64::from(cost);
            return Decision::Admit;
        }
        let patience = self.patience(now);
        let open = [&mut self.sent, &mut self.next];
        let awaited = open.into_iter().flatten().find(|round| Some(round.number) == request.awaited);
        if let (Some(round), Some(waker)) = (awaited, waker) {
            if !round.wakers.iter().any(|known| known.will_wake(waker)) {
                round.wakers.push(waker.clone());
            }
            return Decision::Await(patience);
        }
        let lacking = f64::from(cost) - self.available(now);
        if lacking > 0.0 {
            return Decision::Refuse(self.rate.time_for(lacking));
        }
        // At a high rate a token is always due, and calls that kept asking would pile up.
        if self.short && request.awaited.is_some() {
            return Decision::Refuse(self.rate.time_for(cost.into()));
        }
        let ahead = if request.queued { self.rate.tokens_in(QUEUE_LOOKAHEAD) as u32 } else { 0 };
        let Some(waker) = waker else {
            self.correct(-i64::from(cost), now);
            return Decision::Admit;
        };
        let round = self.next_round(now);
        round.wanted = round.wanted.saturating_add(cost.max(ahead));
        round.wakers.push(waker.clone());
        request.awaited = Some(round.number);
        Decision::Await(patience)
    }

    fn next_round(&mut self, now: Instant) -> &mut Round {
        self.next.get_or_insert_with(|| {
            self.rounds = self.rounds.wrapping_add(1);
            Round { number: self.rounds, since: now, wanted: 0, wakers: Vec::new() }
        })
    }

    /// Takes a refund, or below zero a debt.
    pub(super) fn correct(&mut self, tokens: i64, now: Instant) {
        if self.held <= 0 {
            self.held_until = now + SHELF_LIFE;
        }
        self.held = self.held.saturating_add(tokens);
        if self.held < 0 {
            self.next_round(now);
        }
    }

    /// When an order is next due. With `None`, not before a call asks or settles.
    pub(super) fn order_due(&self, now: Instant) -> Option<Instant> {
        if self.away || self.next.is_some() { Some(now) } else { (self.held > 0).then_some(self.held_until) }
    }

    /// Takes the order that is due. [`close`](Self::close) must follow.
    pub(super) fn order(&mut self, now: Instant) -> Order {
        let returned = if self.held < 0 || now >= self.held_until { mem::take(&mut self.held) } else { 0 };
        (self.left, self.left_at) = (self.available(now) - self.held as f64 + returned as f64, now);
        let round = self.next_round(now);
        round.since = now;
        let wanted = round.wanted;
        self.sent = self.next.take();
        Order { returned, wanted }
    }

    /// Takes an order's answer, or `None` if Redis failed, and gives the calls to wake.
    pub(super) fn close(&mut self, answer: Option<Answer>, now: Instant) -> Vec<Waker> {
        let Some(mut round) = self.sent.take() else { return Vec::new() };
        self.away = answer.is_none();
        match answer {
            Some(Answer { granted, left }) => {
                (self.left, self.left_at, self.short) = (left, now, granted < round.wanted);
                if granted > 0 {
                    (self.held, self.held_until) = (self.held + i64::from(granted), now + SHELF_LIFE);
                }
                if let Some(next) = &mut self.next {
                    next.since = now;
                }
            }
            None => round.wakers.extend(self.next.take().into_iter().flat_map(|next| next.wakers)),
        }
        round.wakers
    }
}

#[cfg(test)]
#[path = "ledger_tests.rs"]
mod tests;
