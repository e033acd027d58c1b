//! The client library describes the client's structs, and says that it lacks the server's.

use std::{ffi::CStr, mem::MaybeUninit};

use slackline_client::{SlacklineStatus, slackline_layout};

fn find(name: &CStr) -> SlacklineStatus {
    // SAFETY: the text ends in a NUL.
    unsafe { slackline_layout(name.as_ptr(), Some(&mut MaybeUninit::uninit()), None) }
}

#[test]
fn it_knows_only_the_clients_structs() {
    assert_eq!(find(c"SlacklineFrame.stamps"), SlacklineStatus::Ok);
    assert_eq!(find(c"SlacklineTick"), SlacklineStatus::Invalid);
}
