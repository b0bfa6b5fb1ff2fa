//! Reading a thermometer over I²C.

use core::time::Duration;

use embedded_hal_async::i2c::I2c;
use resilix_embassy::{Backoff, Error, Plan, Retry, Verdict};
use resilix_firmware::board;

const ADDRESS: u8 = 0x48;
const TEMPERATURE_REGISTER: u8 = 0;

resilix_embassy::pipeline! {
    static SENSOR = Plan::seeded_by(board::device_id)
        .attempt_timeout(Duration::from_millis(20))
        .retry(Retry::attempts(4).backoff(Backoff::exponential(Duration::from_millis(2))));
}

/// A bus that can be freed when a device holds its data line low.
pub trait Resettable: I2c {
    async fn reset(&mut self) -> Result<(), Self::Error>;
}

/// The temperature, in hundredths of a degree.
pub async fn read<Bus: Resettable>(bus: &mut Bus) -> Result<i16, Error<Bus::Error>> {
    SENSOR
        .call_with(bus, async |bus, _| {
            let mut bytes = [0; 2];
            bus.write_read(ADDRESS, &[TEMPERATURE_REGISTER], &mut bytes).await?;
            Ok(i16::from_be_bytes(bytes))
        })
        .recover(Duration::from_millis(5), async |bus, setback| {
            if setback.verdict() == Verdict::Timeout { bus.reset().await } else { Ok(()) }
        })
        .await
}
