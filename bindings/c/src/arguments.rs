//! Checks on what C hands over.

use std::{
    ffi::{CStr, c_char},
    fmt::Display,
    mem::MaybeUninit,
    ops::RangeInclusive,
    slice,
};

use slackline_rows::MAX_TEXT_BYTES;
use slackline_session::{ClientTime, ServerTime, codec::NUMBER_LIMIT};

use crate::error::{CallResult, failure};

/// The largest time or count, so that sums of a few cannot overflow.
pub(crate) const MAX_NUMBER: i64 = NUMBER_LIMIT - 1;

pub(crate) fn non_null<T>(name: &str, pointer: Option<T>) -> CallResult<T> {
    pointer.ok_or_else(|| failure!(Null, "{name} is null"))
}

/// Where a new handle goes. It is null until the call succeeds.
pub(crate) fn cleared<'a, T>(
    name: &str,
    out: Option<&'a mut MaybeUninit<*mut T>>,
) -> CallResult<&'a mut *mut T> {
    Ok(non_null(name, out)?.write(std::ptr::null_mut()))
}

pub(crate) fn within<T: PartialOrd + Display>(
    name: &str,
    value: T,
    range: RangeInclusive<T>,
) -> CallResult<T> {
    if range.contains(&value) {
        return Ok(value);
    }
    let (min, max) = range.into_inner();
    Err(failure!(
        Invalid,
        "{name} is {value}; expected {min} to {max}"
    ))
}

pub(crate) fn flag(name: &str, value: u32) -> CallResult<bool> {
    Ok(within(name, value, 0..=1)? == 1)
}

pub(crate) fn server_time(name: &str, micros: i64) -> CallResult<ServerTime> {
    within(name, micros, 0..=MAX_NUMBER).map(ServerTime::new)
}

pub(crate) fn client_time(name: &str, micros: i64) -> CallResult<ClientTime> {
    within(name, micros, -MAX_NUMBER..=MAX_NUMBER).map(ClientTime::new)
}

/// `None` for a null or an empty text.
pub(crate) unsafe fn text<'a>(name: &str, pointer: *const c_char) -> CallResult<Option<&'a str>> {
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

/// A name that rows carry.
pub(crate) unsafe fn label(name: &str, pointer: *const c_char) -> CallResult<Option<String>> {
    // SAFETY: as the caller's.
    match unsafe { text(name, pointer) }? {
        Some(text) if text.len() > MAX_TEXT_BYTES || text.contains(char::is_control) => {
            Err(failure!(
                Invalid,
                "{name} must be up to {MAX_TEXT_BYTES} bytes with no control character"
            ))
        }
        text => Ok(text.map(str::to_owned)),
    }
}

pub(crate) unsafe fn required_label(name: &str, pointer: *const c_char) -> CallResult<String> {
    // SAFETY: as the caller's.
    match unsafe { label(name, pointer) }? {
        Some(text) => Ok(text),
        None if pointer.is_null() => Err(failure!(Null, "{name} is null")),
        None => Err(failure!(Invalid, "{name} is empty")),
    }
}

/// The pointer may be null if `count` is 0. The caller has bounded `count`.
pub(crate) unsafe fn array<'a, T>(
    name: &str,
    pointer: *const T,
    count: usize,
) -> CallResult<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    non_null(name, (!pointer.is_null()).then_some(()))?;
    if !pointer.is_aligned() {
        return Err(failure!(Invalid, "{name} is not aligned; copy it first"));
    }
    // SAFETY: the caller gives `count` elements.
    Ok(unsafe { slice::from_raw_parts(pointer, count) })
}

/// Up to `max` texts, none of them null.
pub(crate) unsafe fn labels(
    name: &str,
    pointer: *const *const c_char,
    count: u32,
    max: u32,
) -> CallResult<Vec<String>> {
    let count = within(&format!("the count of {name}"), count, 0..=max)?;
    // SAFETY, here and below: the caller gives `count` texts.
    let all = unsafe { array(name, pointer, count as usize) }?.iter();
    all.map(|&it| unsafe { required_label(name, it) }).collect()
}

/// A struct whose first field is its size, and that later headers may add fields to.
pub(crate) trait Growing: Copy + Default {
    /// Its size in the first header. It has grown at most once since.
    const FIRST_SIZE: usize = size_of::<Self>();
}

/// Reads the size before the rest is trusted to be there. Fields that the caller's header lacks are 0.
pub(crate) unsafe fn sized<T: Growing>(name: &str, pointer: *const T) -> CallResult<T> {
    // SAFETY: every version of the struct starts with its size.
    let size = unsafe { array(name, pointer.cast::<u32>(), 1) }?[0] as usize;
    if ![T::FIRST_SIZE, size_of::<T>()].contains(&size) {
        return Err(failure!(
            Invalid,
            "{name}.size is {size}, and this library's is {}; set it to the struct's sizeof, and \
             use the header that came with the library",
            size_of::<T>()
        ));
    }
    let mut whole = T::default();
    // SAFETY: the caller gives `size` bytes, which are the first fields of ours.
    unsafe {
        (&raw mut whole)
            .cast::<u8>()
            .copy_from(pointer.cast(), size)
    };
    Ok(whole)
}

/// Copies `bytes` to the caller, or says how much room they need. `length` gets their count either way.
pub(crate) unsafe fn copy_out(
    bytes: &[u8],
    out: *mut u8,
    capacity: usize,
    length: &mut usize,
) -> CallResult {
    *length = bytes.len();
    if bytes.len() > capacity {
        return Err(failure!(
            Invalid,
            "capacity is {capacity}, and {length} bytes are needed"
        ));
    }
    let out = non_null("the buffer", std::ptr::NonNull::new(out))?;
    // SAFETY: the caller gives `capacity` bytes.
    unsafe { out.as_ptr().copy_from(bytes.as_ptr(), bytes.len()) };
    Ok(())
}
