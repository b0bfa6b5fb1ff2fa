use super::*;

const MS: Duration = Duration::from_millis(1);

/// 1,000 a second, with a burst of 100.
fn ledger() -> (Ledger, Instant) {
    let now = Instant::now();
    (Ledger::new(FleetRate::per_second(1000), now), now)
}

fn ask(ledger: &mut Ledger, request: &mut Request, now: Instant) -> Decision {
    ledger.admit(request, Some(Waker::noop()), now)
}

#[test]
fn waiting_calls_share_one_order_and_asking_again_adds_nothing_to_it() {
    let (mut ledger, now) = ledger();
    let mut calls = [Request::new(), Request::new().with_cost(4)];
    for call in [0, 1, 0, 1, 1] {
        assert_eq!(ask(&mut ledger, &mut calls[call], now), Decision::Await(100 * MS));
    }
    assert_eq!(ledger.order(now), Order { returned: 0, wanted: 5 });
    assert_eq!(ask(&mut ledger, &mut calls[0], now + MS), Decision::Await(99 * MS));
    ledger.close(Some(Answer { granted: 5, left: 95.0 }), now + MS);
    assert_eq!(calls.map(|mut call| ask(&mut ledger, &mut call, now + MS)), [Decision::Admit; 2]);
    assert_eq!(ledger.order_due(now + MS), None);
}

#[test]
fn an_empty_bucket_refuses_with_the_time_to_come_back_and_no_order() {
    let (mut ledger, now) = ledger();
    ledger.order(now);
    ledger.close(Some(Answer { granted: 0, left: 0.0 }), now);
    assert_eq!(ask(&mut ledger, &mut Request::new().with_cost(50), now + 20 * MS), Decision::Refuse(30 * MS));
    assert_eq!(ledger.order_due(now), None);
}

#[test]
fn a_call_that_an_answer_left_out_is_refused_however_late_it_is_polled() {
    let ((mut ledger, now), mut call) = (ledger(), Request::new());
    ask(&mut ledger, &mut call, now);
    ledger.order(now);
    ledger.close(Some(Answer { granted: 0, left: 0.5 }), now);
    assert_eq!(ask(&mut ledger, &mut call, now + 5 * MS), Decision::Refuse(MS));
}

#[test]
fn tokens_of_a_call_that_left_go_back_and_are_not_spent_late() {
    let (mut ledger, now) = ledger();
    ask(&mut ledger, &mut Request::new().with_cost(7), now);
    ledger.order(now);
    ledger.close(Some(Answer { granted: 7, left: 93.0 }), now);
    let later = now + SHELF_LIFE;
    assert_eq!(ledger.order_due(now), Some(later));
    assert!(matches!(ask(&mut ledger, &mut Request::new(), later), Decision::Await(_)));
    assert_eq!(ledger.order(later), Order { returned: 7, wanted: 1 });
}

#[test]
fn calls_that_cannot_wait_get_credit_up_to_the_known_level() {
    let (mut ledger, now) = ledger();
    let admit = |ledger: &mut Ledger| ledger.admit(&mut Request::new().with_cost(50), None, now);
    assert_eq!([admit(&mut ledger), admit(&mut ledger)], [Decision::Admit; 2]);
    assert_eq!(ledger.order(now), Order { returned: -100, wanted: 0 });
    assert_eq!(admit(&mut ledger), Decision::Refuse(50 * MS));
}

#[test]
fn an_order_that_is_never_sent_holds_no_call_past_the_timeout() {
    let ((mut ledger, now), mut call) = (ledger(), Request::new());
    ask(&mut ledger, &mut call, now);
    assert_eq!(ask(&mut ledger, &mut call, now + 100 * MS), Decision::AskLocally);
}

#[test]
fn a_failure_wakes_every_call_and_an_answer_ends_it() {
    let (mut ledger, now) = ledger();
    ask(&mut ledger, &mut Request::new(), now);
    ledger.order(now);
    ask(&mut ledger, &mut Request::new(), now);
    assert_eq!(ledger.close(None, now).len(), 2);
    assert_eq!(ask(&mut ledger, &mut Request::new(), now), Decision::AskLocally);
    assert_eq!(ledger.order(now), Order::default());
    ledger.close(Some(Answer { granted: 0, left: 100.0 }), now);
    assert!(!ledger.is_away(now));
}
