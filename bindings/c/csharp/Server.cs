// The server's half. What the header calls safe on the tick makes no garbage here, unless it says so.

using System;
using System.Collections.Generic;
using System.Runtime.InteropServices;

namespace Slackline
{
/// <summary>SlacklineServerOptions: 0 and null mean the default.</summary>
public sealed class ServerOptions
{
    public string Name, DefaultPolicy, IngestUrl, IngestToken, IngestCa, DataFolder, Experiments;
    public Timing Timing = Timing.Default;
    public uint CommandBytes;
    public long RowUs, HitchUs;
    public ulong SpoolBytes;
}

public sealed class PlayerInfo
{
    public string Id, MatchId, Platform, Region, Connection, Build;
    public bool Simulated, DeadlinePacing;
    /// <summary>Arms that a system of your own chose, by experiment.</summary>
    public readonly Dictionary<string, string> OutsideArms = new Dictionary<string, string>();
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
            var arms = new List<OutsideArm>();
            foreach (var pair in info.OutsideArms)
                arms.Add(new OutsideArm { Experiment = text.Of(pair.Key), Arm = text.Of(pair.Value) });
            fixed(OutsideArm* outside = arms.ToArray())
            {
                var native = new NativePlayerInfo {
                    Size = (uint)sizeof(NativePlayerInfo),
                    Simulated = info.Simulated ? 1u : 0u,
                    Id = text.Of(info.Id),
                    MatchId = text.Of(info.MatchId),
                    Platform = text.Of(info.Platform),
                    Region = text.Of(info.Region),
                    Connection = text.Of(info.Connection),
                    Build = text.Of(info.Build),
                    OutsideArms = (IntPtr)outside,
                    OutsideArmCount = (uint)arms.Count,
                    DeadlinePacing = info.DeadlinePacing ? 1u : 0u,
                };
                IntPtr made;
                Message error;
                Native.Check(Native.slackline_player_join(handle, &native, nowUs, &made, &error), &error);
                return new Player(made, (int)commandBytes);
            }
        }
    }

    public void NoteTick(long latenessUs, uint matches)
    {
        Message error;
        Native.Check(Native.slackline_server_note_tick(handle, latenessUs, matches, &error), &error);
    }

    /// <summary>The player or the match may be null. Calls with one id count once. Not for the tick.</summary>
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
