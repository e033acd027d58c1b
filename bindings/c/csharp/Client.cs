// The client's half. Only the constructor makes garbage.

using System;

namespace Slackline
{
/// <summary>A command clock, for one connection. One thread at a time may use it.</summary>
public sealed unsafe class Client : IDisposable
{
    IntPtr handle;
    uint commandCount;

    /// <summary>The first Packet.Count of these belong to the last frame's packet.</summary>
    public readonly Stamp[] Stamps = new Stamp[Packet.MaxCommands];

    /// <summary>`timing` must have the server's quantum and tick.</summary>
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
        commandCount = frame.Packet.Count;
        return frame;
    }

    /// <summary>The command clock as the last Advance left it, for a rollback engine.</summary>
    public Clock GetClock()
    {
        Clock clock;
        Message error;
        Native.Check(Native.slackline_client_clock(handle, &clock, &error), &error);
        return clock;
    }

    /// <summary>Writes the last frame's packet with its commands, which lie end to end, into `bytes`.
    /// Returns its length, which is 0 if the frame had no packet.</summary>
    public int Encode(byte[] commands, uint commandBytes, byte[] bytes)
    {
        if ((long)commandCount * commandBytes > (commands?.Length ?? 0))
            throw new ArgumentException("it holds fewer commands than the packet", nameof(commands));
        UIntPtr length;
        Message error;
        fixed(byte* source = commands, target = bytes)
        {
            Native.Check(Native.slackline_client_encode(handle, source, commandBytes, target,
                                                        (UIntPtr)bytes.Length, &length, &error),
                         &error);
        }
        return (int)length;
    }

    /// <summary>Takes the first `length` bytes, which Player.GetSettings wrote. Returns false if they
    /// were refused.</summary>
    public bool ReceiveSettings(long nowUs, byte[] bytes, int length)
    {
        if (length < 0 || length > bytes.Length)
            throw new ArgumentOutOfRangeException(nameof(length));
        Message error;
        fixed(byte* start = bytes)
        {
            return Native.Check(
                Native.slackline_client_receive_settings(handle, nowUs, start, (UIntPtr)length, &error),
                &error);
        }
    }

    /// <summary>Says that your snapshot of `tick` has arrived. Returns false if that was refused.</summary>
    public bool Snapshot(long nowUs, long tick)
    {
        Message error;
        return Native.Check(Native.slackline_client_snapshot(handle, nowUs, tick, &error), &error);
    }

    /// <summary>Moves the world clock on. Call it once for each frame that you draw.</summary>
    public World AdvanceWorld(long nowUs)
    {
        World world;
        Message error;
        Native.Check(Native.slackline_client_world(handle, nowUs, &world, &error), &error);
        return world;
    }

    public void Dispose()
    {
        Native.slackline_client_free(handle);
        handle = IntPtr.Zero;
    }
}
}
