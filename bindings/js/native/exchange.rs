//! How bytes cross: JavaScript fills the input before a call, and reads the output after it.

use std::{cell::RefCell, error::Error};

use slackline_session::{Micros, codec::NUMBER_LIMIT};

pub type Fallible<T = ()> = Result<T, Box<dyn Error>>;

thread_local! {
    static INPUT: RefCell<Vec<u8>> = RefCell::default();
    static OUTPUT: RefCell<Vec<u8>> = RefCell::default();
}

/// Makes room for `length` bytes of input, and says where.
#[unsafe(no_mangle)]
extern "C" fn input(length: usize) -> *mut u8 {
    INPUT.with_borrow_mut(|input| {
        input.resize(length, 0);
        input.as_mut_ptr()
    })
}

/// Where the last call's output is.
#[unsafe(no_mangle)]
extern "C" fn output() -> *const u8 {
    OUTPUT.with_borrow(|output| output.as_ptr())
}

/// Runs an export's body on the input and an empty output, and returns the output's length.
/// After a failure that is negative, and the output is the error's text.
pub fn call(body: impl FnOnce(&[u8], &mut Vec<u8>) -> Fallible) -> isize {
    OUTPUT.with_borrow_mut(|output| {
        output.clear();
        match INPUT.with_borrow(|input| body(input, output)) {
            Ok(()) => output.len() as isize,
            Err(error) => {
                *output = error.to_string().into();
                -(output.len() as isize)
            }
        }
    })
}

/// Appends numbers, as a `Float64Array` reads them.
pub fn put_numbers(output: &mut Vec<u8>, numbers: &[f64]) {
    output.extend(numbers.iter().flat_map(|number| number.to_le_bytes()));
}

/// A reading of the game's clock, in microseconds.
pub fn micros(ms: f64) -> Fallible<i64> {
    match (0.0..Micros::new(NUMBER_LIMIT).ms()).contains(&ms) {
        true => Ok((ms * 1000.0).round() as i64),
        false => Err(format!("the clock reads {ms}; expected milliseconds, from 0 up").into()),
    }
}
