// A client that runs none of Slackline's code. Only GetAssignment makes garbage.

#if !SLACKLINE_CLIENT_ONLY
using System;

namespace Slackline
{
/// <summary>From Server.Observe. One thread at a time may use it.</summary>
public sealed unsafe class Observed : IDisposable
{
    IntPtr handle;

    internal Observed(IntPtr handle)
    {
        this.handle = handle;
    }

    /// <summary>Takes the input for `tick`, which came with `slackUs` left. Unless the result has
    /// HasHint, send what your game would have sent.</summary>
    public Hint Input(long arrivalUs, long tick, long slackUs)
    {
        Hint hint;
        Message error;
        Native.Check(Native.slackline_observed_input(handle, arrivalUs, tick, slackUs, &hint, &error),
                     &error);
        return hint;
    }

    /// <summary>States an RTT of the connection; the smallest counts.</summary>
    public void SetRtt(long rttUs)
    {
        Message error;
        Native.Check(Native.slackline_observed_rtt(handle, rttUs, &error), &error);
    }

    public Assignment GetAssignment()
    {
        NativeAssignment native;
        Message error;
        Native.Check(Native.slackline_observed_assignment(handle, &native, &error), &error);
        return Assignment.Of(native);
    }

    /// <summary>The player leaves, which closes their last row.</summary>
    public void Dispose()
    {
        Native.slackline_observed_leave(handle);
        handle = IntPtr.Zero;
    }
}
}
#endif
