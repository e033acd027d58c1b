// Runs the C# wrapper on the client library alone, against a scripted server's updates.

using System;
using Slackline;

static class ClientAlone
{
    static int Main()
    {
        const uint start = 1;
        int fields = Library.CheckLayouts();
        Frame frame = new Frame();
        using (var client = new Client(Timing.Default))
        {
            for (long tick = 0; tick <= 100; tick++)
            {
                frame = client.Advance(tick * 16000);
                client.Receive(tick * 16000, new Update {
                    Tick = tick,
                    TargetUs = frame.IsPlaying == 0 ? 32000 : 80000,
                    Epoch = frame.Packet.Epoch,
                    Flags = frame.IsPlaying == 0 ? start : 0,
                    QuantumUs = 16000,
                    TickUs = 16000,
                });
                client.AdvanceWorld(tick * 16000);
            }
        }
        Console.WriteLine($"{fields} fields lie as in the library, and the offset is {frame.OffsetUs} us");
        return frame.OffsetUs == 80000 ? 0 : 1;
    }
}
