// The client's half. Only the constructor makes garbage.

using System;

namespace Slackline
{
/// <summary>A command clock, for one connection. One thread at a time may use it.</summary>
public sealed unsafe class Client : IDisposable
{
    IntPtr handle;

    /// <summary>The first Packet.Count of these belong to the last frame's packet.</summary>
    public readonly Stamp[] Stamps = new Stamp[Packet.MaxCommands];

    /// <summary>`timing` must be the server's.</summary>
    public Client(Timing timing)
    {
        Native.CheckVersion();
        IntPtr made;
        Message error;
        Native.Check(Native.slackline_client_new(&timing, &made, &error), &error);
        handle = made;
    }

    /// <summary>Takes an update from the server. Returns false if it was refused.</summary>
    public bool Receive(long nowUs, Update update)
    {
        Message error;
        return Native.Check(Native.slackline_client_receive(handle, nowUs, &update, &error), &error);
    }

    /// <summary>Call it on every frame, and at Frame.NextDeadlineUs.</summary>
    public Frame Advance(long nowUs)
    {
        Frame frame;
        Message error;
        Native.Check(Native.slackline_client_advance(handle, nowUs, &frame, &error), &error);
        for (int nth = 0; nth < frame.Packet.Count; nth++)
            Stamps[nth] = ((Stamp*)frame.Stamps)[nth];
        return frame;
    }

    public void Dispose()
    {
        Native.slackline_client_free(handle);
        handle = IntPtr.Zero;
    }
}
}
