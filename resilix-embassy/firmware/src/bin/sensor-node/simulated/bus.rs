//! An I²C bus with a thermometer that often fails to answer, and sometimes jams the bus.

use embassy_time::Timer;
use embedded_hal_async::i2c::{ErrorKind, ErrorType, I2c, NoAcknowledgeSource, Operation};

use crate::sensor::Resettable;

pub const TEMPERATURE: i16 = 2_150;

#[derive(Default)]
pub struct Bus {
    transactions: u32,
    jammed: bool,
    pub nacks: u32,
    pub hangs: u32,
    pub resets: u32,
}

impl ErrorType for Bus {
    type Error = ErrorKind;
}

impl I2c for Bus {
    async fn transaction(&mut self, _: u8, operations: &mut [Operation<'_>]) -> Result<(), ErrorKind> {
        self.transactions += 1;
        self.jammed |= self.transactions.is_multiple_of(7);
        if self.jammed {
            self.hangs += 1;
            return core::future::pending().await;
        }
        Timer::after_millis(1).await;
        if self.transactions.is_multiple_of(3) {
            self.nacks += 1;
            return Err(ErrorKind::NoAcknowledge(NoAcknowledgeSource::Address));
        }
        if let [.., Operation::Read(bytes)] = operations {
            bytes.copy_from_slice(&TEMPERATURE.to_be_bytes());
        }
        Ok(())
    }
}

impl Resettable for Bus {
    async fn reset(&mut self) -> Result<(), ErrorKind> {
        Timer::after_millis(1).await;
        (self.jammed, self.resets) = (false, self.resets + 1);
        Ok(())
    }
}
