// The server's half. What the header calls safe on the tick makes no garbage here, unless it says so.

#if !SLACKLINE_CLIENT_ONLY
using System;
using System.Collections.Generic;
using System.Runtime.InteropServices;
using System.Text;

namespace Slackline
{
/// <summary>SlacklineServerOptions: 0 and null mean the default.</summary>
public sealed class ServerOptions
{
    public string Name, DefaultPolicy, IngestUrl, IngestToken, IngestCa, DataFolder, Experiments,
        RecordFolder;
    public Timing Timing = Timing.Default;
    public uint CommandBytes, SnapshotTicks;
    public long RowUs, HitchUs;
    public ulong SpoolBytes, RecordBytes;
    public double RecordShare, ShadowShare;
    public readonly List<string> RecordPlayers = new List<string>(), Shadows = new List<string>();
}

public sealed class PlayerInfo
{
    public string Id, MatchId, Platform, Region, Connection, Build;
    public bool Simulated, DeadlinePacing;
    /// <summary>Arms that a system of your own chose, by experiment.</summary>
    public readonly Dictionary<string, string> OutsideArms = new Dictionary<string, string>();

    /// <summary>Valid until `text` is disposed.</summary>
    internal unsafe NativePlayerInfo ToNative(Utf8 text)
    {
        var arms = new List<OutsideArm>();
        foreach (var pair in OutsideArms)
            arms.Add(new OutsideArm { Experiment = text.Of(pair.Key), Arm = text.Of(pair.Value) });
        return new NativePlayerInfo {
            Size = (uint)sizeof(NativePlayerInfo),
            Simulated = Simulated ? 1u : 0u,
            Id = text.Of(Id),
            MatchId = text.Of(MatchId),
            Platform = text.Of(Platform),
            Region = text.Of(Region),
            Connection = text.Of(Connection),
            Build = text.Of(Build),
            OutsideArms = text.Pin(arms.ToArray()),
            OutsideArmCount = (uint)arms.Count,
            DeadlinePacing = DeadlinePacing ? 1u : 0u,
        };
    }
}

public sealed class Enrollment
{
    public string Experiment, Arm, Cohort;
    public uint Phase;
    public bool Forced;
}

public sealed class Assignment
{
    public string Policy;
    public bool DeadlinePacing;
    public readonly List<Enrollment> Enrollments = new List<Enrollment>();

    internal static unsafe Assignment Of(NativeAssignment native)
    {
        var given =
            new Assignment { Policy = Utf8.Read(native.Policy), DeadlinePacing = native.DeadlinePacing != 0 };
        for (int nth = 0; nth < native.EnrollmentCount; nth++)
        {
            NativeEnrollment place = ((NativeEnrollment*)native.Enrollments)[nth];
            given.Enrollments.Add(new Enrollment {
                Experiment = Utf8.Read(place.Experiment),
                Arm = Utf8.Read(place.Arm),
                Cohort = Utf8.Read(place.Cohort),
                Phase = place.Phase,
                Forced = place.Forced != 0,
            });
        }
        return given;
    }
}

/// <summary>One for a process; any thread may use it. Dispose of its players first, and then of it.</summary>
public sealed unsafe class Server : IDisposable
{
    IntPtr handle;
    readonly uint commandBytes;

    /// <summary>Blocks for up to three seconds.</summary>
    public Server(ServerOptions options)
    {
        Native.CheckVersion();
        Timing timing = options.Timing;
        commandBytes = options.CommandBytes;
        using (var text = new Utf8())
        {
            var native = new NativeServerOptions {
                Size = (uint)sizeof(NativeServerOptions),
                CommandBytes = commandBytes,
                Name = text.Of(options.Name),
                Timing = (IntPtr)(&timing),
                DefaultPolicy = text.Of(options.DefaultPolicy),
                IngestUrl = text.Of(options.IngestUrl),
                IngestToken = text.Of(options.IngestToken),
                IngestCa = text.Of(options.IngestCa),
                DataFolder = text.Of(options.DataFolder),
                Experiments = text.Of(options.Experiments),
                RowUs = options.RowUs,
                HitchUs = options.HitchUs,
                SpoolBytes = options.SpoolBytes,
                RecordShare = options.RecordShare,
                RecordPlayers = text.OfAll(options.RecordPlayers),
                RecordPlayerCount = (uint)options.RecordPlayers.Count,
                Shadows = text.OfAll(options.Shadows),
                ShadowCount = (uint)options.Shadows.Count,
                ShadowShare = options.ShadowShare,
                RecordFolder = text.Of(options.RecordFolder),
                RecordBytes = options.RecordBytes,
                SnapshotTicks = options.SnapshotTicks,
            };
            IntPtr made;
            Message error;
            Native.Check(Native.slackline_server_start(&native, &made, &error), &error);
            handle = made;
        }
    }

    /// <summary>Takes an experiment file's bytes. Not for the tick.</summary>
    public void SetExperiments(byte[] file)
    {
        Message error;
        fixed(byte* bytes = file)
        {
            Native.Check(Native.slackline_server_set_experiments(handle, bytes, (UIntPtr)file.Length, &error),
                         &error);
        }
    }

    /// <summary>Not for the tick.</summary>
    public Player Join(PlayerInfo info, long nowUs)
    {
        using (var text = new Utf8())
        {
            NativePlayerInfo native = info.ToNative(text);
            IntPtr made;
            Message error;
            Native.Check(Native.slackline_player_join(handle, &native, nowUs, &made, &error), &error);
            return new Player(made, (int)commandBytes);
        }
    }

    /// <summary>Adds a player whose client is your game's own. `client` says how it obeys hints, or is
    /// null if it is only observed. Not for the tick.</summary>
    public Observed Observe(PlayerInfo info, string client, long nowUs)
    {
        using (var text = new Utf8())
        {
            NativePlayerInfo native = info.ToNative(text);
            IntPtr made;
            Message error;
            Native.Check(
                Native.slackline_observed_join(handle, &native, text.Of(client), nowUs, &made, &error),
                &error);
            return new Observed(made);
        }
    }

    /// <summary>In Prometheus's text format. Not for the tick.</summary>
    public string GetMetrics()
    {
        for (var text = new byte[1 << 16];;)
        {
            UIntPtr length;
            Message error;
            fixed(byte* start = text)
            {
                Status status =
                    Native.slackline_server_metrics(handle, start, (UIntPtr)text.Length, &length, &error);
                if ((int)length <= text.Length && Native.Check(status, &error))
                    return Encoding.UTF8.GetString(text, 0, (int)length);
            }
            text = new byte[2 * (int)length];
        }
    }

    public void NoteTick(long latenessUs, uint matches)
    {
        Message error;
        Native.Check(Native.slackline_server_note_tick(handle, latenessUs, matches, &error), &error);
    }

    /// <summary>The player or the match may be null. Calls with one id count once. Not for the
    /// tick.</summary>
    public void SendOutcome(string player, string name, double value, string matchId = null, string id = null)
    {
        using (var text = new Utf8())
        {
            Message error;
            Native.Check(Native.slackline_server_send_outcome(handle, text.Of(player), text.Of(matchId),
                                                              text.Of(name), value, text.Of(id), &error),
                         &error);
        }
    }

    public Counts GetCounts()
    {
        Counts counts;
        Message error;
        Native.Check(Native.slackline_server_counts(handle, &counts, &error), &error);
        return counts;
    }

    /// <summary>Blocks while it delivers the last rows, and returns the final counts.</summary>
    public Counts Stop(uint patienceMs = 3000)
    {
        Counts counts;
        Native.slackline_server_stop(handle, patienceMs, &counts);
        handle = IntPtr.Zero;
        return counts;
    }

    public void Dispose() => Stop();
}

/// <summary>One client on the server. One thread at a time may use it.</summary>
public sealed unsafe class Player : IDisposable
{
    IntPtr handle;
    readonly int commandBytes;
    Tick last;

    internal Player(IntPtr handle, int commandBytes)
    {
        this.handle = handle;
        this.commandBytes = commandBytes;
    }

    /// <summary>Takes a packet with its stamps, and its commands end to end. Returns false if it was
    /// refused, as it is when it claims more commands than the arrays hold.</summary>
    public bool Receive(long arrivalUs, Packet packet, Stamp[] stamps, byte[] commands)
    {
        if (packet.Count > stamps.Length || packet.Count * commandBytes > (commands?.Length ?? 0))
            return false;
        Message error;
        last.StepCount = 0;
        fixed(Stamp* eachStamp = stamps) fixed(byte* bytes = commands)
        {
            Status status =
                Native.slackline_player_receive(handle, arrivalUs, &packet, eachStamp, bytes, &error);
            return Native.Check(status, &error);
        }
    }

    /// <summary>Takes the first `length` bytes, which Client.Encode wrote. Returns false if they were
    /// refused.</summary>
    public bool Receive(long arrivalUs, byte[] bytes, int length)
    {
        if (length < 0 || length > bytes.Length)
            throw new ArgumentOutOfRangeException(nameof(length));
        Message error;
        last.StepCount = 0;
        fixed(byte* start = bytes)
        {
            Status status =
                Native.slackline_player_receive_bytes(handle, arrivalUs, start, (UIntPtr)length, &error);
            return Native.Check(status, &error);
        }
    }

    public Tick Tick(long nowUs)
    {
        Tick tick;
        Message error;
        Status status = Native.slackline_player_tick(handle, nowUs, &tick, &error);
        last = tick;
        Native.Check(status, &error);
        return tick;
    }

    /// <summary>A step of the tick just run. Its command, if it has one, is copied to `command`.</summary>
    public Step GetStep(int index, byte[] command)
    {
        if (index < 0 || index >= last.StepCount)
            throw new ArgumentOutOfRangeException(nameof(index));
        Step step = ((Step*)last.Steps)[index];
        if (step.Command != IntPtr.Zero)
            Marshal.Copy(step.Command, command, 0, commandBytes);
        return step;
    }

    /// <summary>This makes strings: call it on joining, and when a tick says Reassigned.</summary>
    public Assignment GetAssignment()
    {
        NativeAssignment native;
        Message error;
        Native.Check(Native.slackline_player_assignment(handle, &native, &error), &error);
        return Assignment.Of(native);
    }

    /// <summary>What the client has done that an honest one cannot.</summary>
    public Cheats GetFlags()
    {
        Cheats flags;
        Message error;
        Native.Check(Native.slackline_player_flags(handle, &flags, &error), &error);
        return flags;
    }

    /// <summary>With a world clock, call it after each tick, and send as many of `bytes` as it
    /// returns to Client.ReceiveSettings.</summary>
    public int GetSettings(byte[] bytes)
    {
        UIntPtr length;
        Message error;
        fixed(byte* start = bytes)
        {
            Native.Check(
                Native.slackline_player_settings(handle, start, (UIntPtr)bytes.Length, &length, &error),
                &error);
        }
        return (int)length;
    }

    /// <summary>Panics inside the library, as a bug would, and so throws. For tests.</summary>
    public void ProvokePanic()
    {
        Message error;
        Native.Check(Native.slackline_player_provoke_panic(handle, &error), &error);
    }

    /// <summary>The player leaves, which closes their last row.</summary>
    public void Dispose()
    {
        Native.slackline_player_leave(handle);
        handle = IntPtr.Zero;
        last.StepCount = 0;
    }
}
}
#endif
