//! Ways in which a loan must not escape, each of which must fail to compile.

/// The same calls compile when they copy out of the loan, so the others fail for the loan alone.
///
/// ```
/// # use core::{cell::Cell, future::ready, time::Duration};
/// # use resilix_core::pipeline::{Handle, Pipeline};
/// # async fn lend(pipeline: Pipeline<impl Handle>, mut bus: u8) {
/// let kept = Cell::new(None);
/// let _ = pipeline.call_with(&mut bus, async |bus, _| Ok::<_, u8>(*bus)).await;
/// let _ = pipeline.call_with(&mut bus, async |bus, _| Err::<u8, _>(*bus)).await;
/// let _ = pipeline.call_with(&mut bus, async |bus, _| Ok::<_, u8>(kept.set(Some(*bus)))).await;
/// let op = |bus: &mut u8, _| ready(Ok::<_, u8>(kept.set(Some(*bus))));
/// let _ = pipeline.call_with(&mut bus, op).await;
/// let call = pipeline.call_with(&mut bus, async |_, _| Ok::<_, u8>(()));
/// let _ = call.recover(Duration::MAX, async |bus, _| Ok(kept.set(Some(*bus)))).await;
/// let call = pipeline.call_with(&mut bus, async |_, _| Ok::<_, u8>(()));
/// let _ = call.recover(Duration::MAX, async |_, setback| Ok(kept.set(Some(setback.attempt() as u8)))).await;
/// let _ = pipeline.reconnect(&mut bus, async |bus, _| Ok::<_, u8>(*bus), async |_, _| Ok(())).await;
/// let _ = pipeline.reconnect(&mut bus, async |_, _| Ok::<_, u8>(()), async |bus, ()| Ok(kept.set(Some(*bus)))).await;
/// # }
/// ```
struct Control;

/// Not in an attempt's value.
///
/// ```compile_fail
/// # use core::{cell::Cell, future::ready, time::Duration};
/// # use resilix_core::pipeline::{Handle, Pipeline};
/// # async fn lend(pipeline: Pipeline<impl Handle>, mut bus: u8) {
/// let _ = pipeline.call_with(&mut bus, async |bus, _| Ok::<_, u8>(bus)).await;
/// # }
/// ```
struct InValue;

/// Not in its error, which outlives the next attempt.
///
/// ```compile_fail
/// # use core::{cell::Cell, future::ready, time::Duration};
/// # use resilix_core::pipeline::{Handle, Pipeline};
/// # async fn lend(pipeline: Pipeline<impl Handle>, mut bus: u8) {
/// let _ = pipeline.call_with(&mut bus, async |bus, _| Err::<u8, _>(bus)).await;
/// # }
/// ```
struct InError;

/// Not through a capture.
///
/// ```compile_fail
/// # use core::{cell::Cell, future::ready, time::Duration};
/// # use resilix_core::pipeline::{Handle, Pipeline};
/// # async fn lend(pipeline: Pipeline<impl Handle>, mut bus: u8) {
/// let kept = Cell::new(None);
/// let _ = pipeline.call_with(&mut bus, async |bus, _| Ok::<_, u8>(kept.set(Some(bus)))).await;
/// # }
/// ```
struct ThroughCapture;

/// Not before the future is made.
///
/// ```compile_fail
/// # use core::{cell::Cell, future::ready, time::Duration};
/// # use resilix_core::pipeline::{Handle, Pipeline};
/// # async fn lend(pipeline: Pipeline<impl Handle>, mut bus: u8) {
/// let kept = Cell::new(None);
/// let op = |bus, _| ready(Ok::<_, u8>(kept.set(Some(bus))));
/// let _ = pipeline.call_with(&mut bus, op).await;
/// # }
/// ```
struct BeforeTheFuture;

/// Not from a recovery step.
///
/// ```compile_fail
/// # use core::{cell::Cell, future::ready, time::Duration};
/// # use resilix_core::pipeline::{Handle, Pipeline};
/// # async fn lend(pipeline: Pipeline<impl Handle>, mut bus: u8) {
/// let kept = Cell::new(None);
/// let call = pipeline.call_with(&mut bus, async |_, _| Ok::<_, u8>(()));
/// let _ = call.recover(Duration::MAX, async |bus, _| Ok(kept.set(Some(bus)))).await;
/// # }
/// ```
struct FromRecovery;

/// Nor can the setback that the step is lent.
///
/// ```compile_fail
/// # use core::{cell::Cell, future::ready, time::Duration};
/// # use resilix_core::pipeline::{Handle, Pipeline};
/// # async fn lend(pipeline: Pipeline<impl Handle>, mut bus: u8) {
/// let kept = Cell::new(None);
/// let call = pipeline.call_with(&mut bus, async |_, _| Ok::<_, u8>(()));
/// let _ = call.recover(Duration::MAX, async |_, setback| Ok(kept.set(Some(setback)))).await;
/// # }
/// ```
struct SetbackFromRecovery;

/// Not in a connection, which would alias the loan to `serve`.
///
/// ```compile_fail
/// # use core::{cell::Cell, future::ready, time::Duration};
/// # use resilix_core::pipeline::{Handle, Pipeline};
/// # async fn lend(pipeline: Pipeline<impl Handle>, mut bus: u8) {
/// let _ = pipeline.reconnect(&mut bus, async |bus, _| Ok::<_, u8>(bus), async |_, _| Ok(())).await;
/// # }
/// ```
struct InConnection;

/// Not from `serve`.
///
/// ```compile_fail
/// # use core::{cell::Cell, future::ready, time::Duration};
/// # use resilix_core::pipeline::{Handle, Pipeline};
/// # async fn lend(pipeline: Pipeline<impl Handle>, mut bus: u8) {
/// let kept = Cell::new(None);
/// let _ = pipeline.reconnect(&mut bus, async |_, _| Ok::<_, u8>(()), async |bus, ()| Ok(kept.set(Some(bus)))).await;
/// # }
/// ```
struct FromServing;

/// The owner cannot touch the state while the call lives.
///
/// ```compile_fail
/// # use core::{cell::Cell, future::ready, time::Duration};
/// # use resilix_core::pipeline::{Handle, Pipeline};
/// # async fn lend(pipeline: Pipeline<impl Handle>, mut bus: u8) {
/// let call = pipeline.call_with(&mut bus, async |bus, _| Ok::<_, u8>(*bus)).into_future();
/// bus += 1;
/// let _ = call.await;
/// # }
/// ```
struct ToTheOwner;
