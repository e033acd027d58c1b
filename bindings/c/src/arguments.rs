//! Checks on what C hands over.

use std::{
    ffi::{CStr, c_char},
    fmt::Display,
    mem::MaybeUninit,
    ops::RangeInclusive,
    slice,
};

use slackline_throttle::{ClientTime, ServerTime};

use crate::error::{Outcome, failure};

/// As on Slackline's own wire: sums of a few such numbers cannot overflow.
pub(crate) const LARGEST: i64 = (1 << 56) - 1;

pub(crate) fn given<T>(name: &str, pointer: Option<T>) -> Outcome<T> {
    pointer.ok_or_else(|| failure!(Null, "{name} is null"))
}

/// Where a new handle goes. It is null until the call succeeds.
pub(crate) fn cleared<'a, T>(
    name: &str,
    out: Option<&'a mut MaybeUninit<*mut T>>,
) -> Outcome<&'a mut *mut T> {
    Ok(given(name, out)?.write(std::ptr::null_mut()))
}

pub(crate) fn within<T: PartialOrd + Display>(
    name: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Outcome<T> {
    if range.contains(&value) {
        return Ok(value);
    }
    let (least, most) = range.into_inner();
    Err(failure!(
        Invalid,
        "{name} is {value}; expected {least} to {most}"
    ))
}

pub(crate) fn server_time(name: &str, micros: i64) -> Outcome<ServerTime> {
    within(name, micros, 0..=LARGEST).map(ServerTime::new)
}

pub(crate) fn client_time(name: &str, micros: i64) -> Outcome<ClientTime> {
    within(name, micros, -LARGEST..=LARGEST).map(ClientTime::new)
}

/// `None` for a null or an empty text.
pub(crate) unsafe fn text<'a>(name: &str, pointer: *const c_char) -> Outcome<Option<&'a str>> {
    if pointer.is_null() {
        return Ok(None);
    }
    // SAFETY: the caller gives text that ends in a NUL.
    match unsafe { CStr::from_ptr(pointer) }.to_str() {
        Ok(text) => Ok(Some(text).filter(|text| !text.is_empty())),
        Err(cause) => Err(failure!(
            NotUtf8,
            "{name} is not UTF-8 from byte {}; convert it",
            cause.valid_up_to()
        )),
    }
}

/// The pointer may be null if `count` is 0. The caller has bounded `count`.
pub(crate) unsafe fn array<'a, T>(name: &str, pointer: *const T, count: usize) -> Outcome<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    given(name, (!pointer.is_null()).then_some(()))?;
    if !pointer.is_aligned() {
        return Err(failure!(Invalid, "{name} is not aligned; copy it first"));
    }
    // SAFETY: the caller gives `count` elements.
    Ok(unsafe { slice::from_raw_parts(pointer, count) })
}

/// A struct whose first field is its size, which is read before the rest is trusted to be there.
pub(crate) unsafe fn sized<'a, T>(name: &str, pointer: *const T) -> Outcome<&'a T> {
    // SAFETY: every version of the struct starts with its size.
    let size = unsafe { array(name, pointer.cast::<u32>(), 1) }?[0];
    if size as usize != size_of::<T>() {
        return Err(failure!(
            Invalid,
            "{name}.size is {size}, and this library's is {}; set it to the struct's sizeof, and \
             use the header that came with the library",
            size_of::<T>()
        ));
    }
    // SAFETY: it is as large as ours.
    Ok(&unsafe { array(name, pointer, 1) }?[0])
}
