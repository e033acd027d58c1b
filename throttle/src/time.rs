//! Clocks as distinct integer types, in microseconds.
//!
//! Arithmetic saturates, because these values come from clients and from files.

use std::ops::{Add, AddAssign, Div, Mul, Neg, Sub, SubAssign};

macro_rules! microseconds {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(i64);

        impl $name {
            /// Zero.
            pub const ZERO: Self = Self(0);

            /// From microseconds.
            #[inline]
            pub const fn new(micros: i64) -> Self {
                Self(micros)
            }

            /// From milliseconds, to the nearest microsecond.
            #[inline]
            pub fn from_ms(ms: f64) -> Self {
                Self((ms * 1e3).round() as i64)
            }

            /// In microseconds.
            #[inline]
            pub const fn get(self) -> i64 {
                self.0
            }

            /// In milliseconds.
            #[inline]
            pub fn ms(self) -> f64 {
                self.0 as f64 / 1e3
            }
        }

        impl Add<Micros> for $name {
            type Output = Self;
            #[inline]
            fn add(self, span: Micros) -> Self {
                Self(self.0.saturating_add(span.0))
            }
        }

        impl Sub<Micros> for $name {
            type Output = Self;
            #[inline]
            fn sub(self, span: Micros) -> Self {
                Self(self.0.saturating_sub(span.0))
            }
        }

        impl AddAssign<Micros> for $name {
            #[inline]
            fn add_assign(&mut self, span: Micros) {
                *self = *self + span;
            }
        }

        impl SubAssign<Micros> for $name {
            #[inline]
            fn sub_assign(&mut self, span: Micros) {
                *self = *self - span;
            }
        }
    };
}

macro_rules! difference {
    ($($later:ident - $earlier:ident = $result:ident;)*) => {$(
        impl Sub<$earlier> for $later {
            type Output = $result;
            #[inline]
            fn sub(self, earlier: $earlier) -> $result {
                $result(self.0.saturating_sub(earlier.0))
            }
        }
    )*};
}

microseconds! {
    /// A length of time, which may be negative.
    Micros
}
microseconds! {
    /// A reading of the server's clock. Command `k` is due when it reads `k` quanta.
    ServerTime
}
microseconds! {
    /// A reading of the client's wall clock, whose zero is the client's own.
    ClientTime
}
microseconds! {
    /// The command clock minus the client's wall clock.
    ///
    /// On a live client this includes the difference between the two machines' clocks, so only
    /// differences between offsets mean anything.
    Offset
}

difference! {
    ServerTime - ServerTime = Micros;
    ClientTime - ClientTime = Micros;
    Offset - Offset = Micros;
    ServerTime - ClientTime = Offset;
    ServerTime - Offset = ClientTime;
}

impl Add<Offset> for ClientTime {
    type Output = ServerTime;
    /// The command clock's reading.
    #[inline]
    fn add(self, offset: Offset) -> ServerTime {
        ServerTime(self.0.saturating_add(offset.0))
    }
}

impl Micros {
    /// From whole milliseconds.
    #[inline]
    pub const fn millis(ms: i64) -> Self {
        Self(ms.saturating_mul(1000))
    }

    /// The length without its sign.
    #[inline]
    pub const fn abs(self) -> Self {
        Self(self.0.saturating_abs())
    }

    /// This length times `factor`, rounded toward zero.
    #[inline]
    pub fn scaled(self, factor: f64) -> Self {
        Self((self.0 as f64 * factor) as i64)
    }
}

impl Neg for Micros {
    type Output = Self;
    #[inline]
    fn neg(self) -> Self {
        Self(self.0.saturating_neg())
    }
}

impl Mul<i64> for Micros {
    type Output = Self;
    #[inline]
    fn mul(self, times: i64) -> Self {
        Self(self.0.saturating_mul(times))
    }
}

impl Div<i64> for Micros {
    type Output = Self;
    #[inline]
    fn div(self, parts: i64) -> Self {
        Self(self.0.saturating_div(parts))
    }
}

/// Which quantum of a player's input a command holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CommandNumber(i64);

impl CommandNumber {
    /// From the count of quanta since the server's zero.
    #[inline]
    pub const fn new(number: i64) -> Self {
        Self(number)
    }

    /// The count of quanta since the server's zero.
    #[inline]
    pub const fn get(self) -> i64 {
        self.0
    }
}

impl Add<i64> for CommandNumber {
    type Output = Self;
    #[inline]
    fn add(self, commands: i64) -> Self {
        Self(self.0.saturating_add(commands))
    }
}

impl Sub for CommandNumber {
    type Output = i64;
    #[inline]
    fn sub(self, earlier: Self) -> i64 {
        self.0.saturating_sub(earlier.0)
    }
}
