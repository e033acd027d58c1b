// One simulated player on a steady simulated link, in virtual time. It checks what it shows: the
// structs' layouts, the target, a change of arm, a tick with no garbage, and errors. Then a client
// with a world clock, and one that is the game's own.

using System;
using System.Text;
using Slackline;

sealed class Example
{
    const long DelayUs = 30000, ClientZeroUs = 5000000;
    const string File = @"
        [[experiment]]
        name = 'margins'
        arm = [{ name = 'a', policy = 'none' }, { name = 'b', policy = 'POLICY', forced = ['Zoë'] }]";

    readonly Timing timing = Timing.Default;
    readonly Server server;
    readonly Player player;
    readonly Client client;
    readonly byte[] commands = new byte[Packet.MaxCommands], command = new byte[1], datagram = new byte[1200];
    long now, run, reassigned, jumps, targetUs;

    Example()
    {
        server = new Server(new ServerOptions {
            Name = "csharp-example",
            Timing = timing,
            CommandBytes = 1,
            Experiments = File.Replace("POLICY", "fixed:margin=4"),
        });
        player = server.Join(new PlayerInfo { Id = "Zoë", Platform = "pc", Simulated = true }, now);
        client = new Client(timing);
    }

    // A frame of the client, and the server's tick that its packet comes just in time for.
    void Step()
    {
        now += timing.TickUs;
        long clientNow = ClientZeroUs + now - DelayUs;
        Frame frame = client.Advance(clientNow);
        for (int nth = 0; nth < frame.Packet.Count; nth++)
            commands[nth] = (byte)(frame.Packet.First + nth);
        jumps += client.GetClock().Jumped;
        // Use either way: the library's bytes, or the fields in packets of your own.
        if (frame.HasPacket != 0 && frame.Packet.Sequence % 2 == 0)
            player.Receive(now, datagram, client.Encode(commands, 1, datagram));
        else if (frame.HasPacket != 0)
            player.Receive(now, frame.Packet, client.Stamps, commands);

        server.NoteTick(0, 1);
        Tick tick = player.Tick(now);
        for (int nth = 0; nth < tick.StepCount; nth++)
        {
            Step step = player.GetStep(nth, command);
            if (step.Source == Source.Player && command[0] == (byte)step.Number)
                run++;
        }
        reassigned += tick.Reassigned;
        if (tick.HasUpdate != 0)
        {
            client.Receive(clientNow, tick.Update);
            targetUs = tick.Update.TargetUs;
        }
        if (Library.NextWarning() is string warning)
            Console.Error.WriteLine(warning);
    }

    void Steps(int count)
    {
        while (count-- > 0)
            Step();
    }

    void Run()
    {
        Steps(500);
        Assignment given = player.GetAssignment();
        Expect(given.Enrollments[0].Arm == "b", $"the simulated player is in arm b, under {given.Policy}");
        // The margin, and what a command may wait for its frame on a clock that slews.
        long leadUs = targetUs + ClientZeroUs - DelayUs;
        Expect(leadUs >= 4000 && leadUs <= 4100 + timing.TickUs * (1 + timing.Slew),
               $"the clock leads the link by {leadUs} us");

        server.SetExperiments(Encoding.UTF8.GetBytes(File.Replace("POLICY", "fixed:margin=40")));
        long runBefore = run, before = GC.GetAllocatedBytesForCurrentThread();
        for (int tries = 0; reassigned == 0 && tries < 6000; tries++)
        {
            System.Threading.Thread.Sleep(10);
            Step();
        }
        Steps(2000);
        long garbage = GC.GetAllocatedBytesForCurrentThread() - before;
        Expect(player.GetAssignment().Policy == "fixed:margin=40", "the player moved to a new policy");
        Expect(run - runBefore >= 2000, $"{run - runBefore} commands ran, each in its own slot");
        Expect(jumps == 1, "the clock was set once, and slewed from then on");
        Expect(garbage == 0, $"those ticks made {garbage} bytes of garbage");
        Expect(GC.GetAllocatedBytesForCurrentThread() > before, "these lines made some, so it is counted");

        Expect(player.GetFlags() == Cheats.None, "an honest client is not flagged");
        ExpectFailure(Status.Invalid, () => server.SetExperiments(Encoding.UTF8.GetBytes("[[experiment]]")));
        ExpectFailure(Status.Panic, player.ProvokePanic);
        player.Dispose();
        ExpectFailure(Status.Null, () => player.Tick(now));
        client.Dispose();
        server.Dispose();
    }

    // Both ways take no time here, and every tick has a snapshot.
    static void RunWorldClock()
    {
        var options = new ServerOptions { Name = "csharp-world", SnapshotTicks = 1 };
        var bytes = new byte[1200];
        using (var server = new Server(options)) using (var client = new Client(options.Timing)) using (
            Player player = server.Join(new PlayerInfo { Id = "ada", Simulated = true }, 0))
        {
            var world = new World();
            for (long tick = 1; tick <= 500; tick++)
            {
                long now = tick * options.Timing.TickUs;
                if (client.Advance(now).HasPacket != 0)
                    player.Receive(now, bytes, client.Encode(null, 0, bytes));
                Tick ran = player.Tick(now);
                int length = player.GetSettings(bytes);
                if (length > 0)
                    client.ReceiveSettings(now, bytes, length);
                if (ran.HasUpdate != 0)
                    client.Receive(now, ran.Update);
                client.Snapshot(now, tick);
                world = client.AdvanceWorld(now);
            }
            Expect(world.IsRunning == 1 && world.BufferedUs >= 4000 && world.BufferedUs < 25000,
                   $"others are drawn {world.BufferedUs} us behind the newest snapshot");
        }
    }

    static void RunObserved()
    {
        var options =
            new ServerOptions { Name = "csharp-observed", Experiments = "default.policy = 'fixed'" };
        options.Shadows.Add("forecast");
        var info = new PlayerInfo { Id = "bo", Simulated = true };
        using (var server = new Server(options)) using (Observed watched = server.Observe(info, null, 0),
                                                        steered = server.Observe(info, "time-left", 0))
        {
            steered.SetRtt(30000);
            Hint none = new Hint(), hint = new Hint();
            for (long tick = 10; tick < 30; tick++)
            {
                long arrivalUs = tick * options.Timing.TickUs - 80000;
                none = watched.Input(arrivalUs, tick, 80000);
                hint = steered.Input(arrivalUs, tick, 80000);
            }
            Expect(none.HasHint == 0 && watched.GetAssignment().Policy == "game",
                   "an observed client is left alone");
            Expect(hint.HasHint == 1 && hint.ShiftUs < 0,
                   $"an early one is asked to shift by {hint.ShiftUs} us");
            Expect(server.GetMetrics().Contains("slackline_ticks_total 0"), "the metrics are text");
        }
    }

    static void Expect(bool holds, string what)
    {
        if (!holds)
            throw new Exception("wrong: " + what);
        Console.WriteLine("ok: " + what);
    }

    static void ExpectFailure(Status status, Action action)
    {
        try
        {
            action();
        }
        catch (SlacklineException error)
        {
            Expect(error.Status == status, $"{error.Status} says: {error.Message}");
            return;
        }
        Expect(false, $"{status} is thrown");
    }

    static void Main()
    {
        Console.WriteLine($"ok: {Library.CheckLayouts()} fields lie as in the library");
        new Example().Run();
        RunWorldClock();
        RunObserved();
    }
}
