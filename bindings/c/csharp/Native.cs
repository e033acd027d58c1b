// slackline.h for C#. The header documents each field and function.

using System;
using System.Runtime.InteropServices;

namespace Slackline
{
public enum Status
{
    Ok,
    Null,
    NotUtf8,
    Invalid,
    Refused,
    System,
    Panic,
}

public enum Source : uint
{
    Player,
    Repeated,
    Still,
}

[Flags]
public enum Cheats : uint
{
    None = 0,
    FastClock = 1,
    FalseOffset = 2,
}

public struct Timing
{
    public long QuantumUs, TickUs, StandStillAfterUs, HeadroomUs, MaxLeadUs;
    public double Slew;
    public uint Extrapolate, PredictWhenLate;

    public static unsafe Timing Default
    {
        get {
            Timing timing;
            Message error;
            Native.Check(Native.slackline_timing_default(&timing, &error), &error);
            return timing;
        }
    }
}

public struct Packet
{
    public const int MaxCommands = 255;
    public long SentUs, OffsetUs, First, Sequence;
    public uint Epoch, Count, Flags, Reserved;
}

public struct Stamp
{
    public long MadeWithUs;
    public uint StallUs;
    public ushort Action, Reserved;
}

public struct Update
{
    public long Tick, TargetUs, Wanted;
    public uint Epoch, Flags, QuantumUs, TickUs;
}

public struct Counts
{
    public long Version;
    public ulong Players, Produced, Stored, Waiting, Dropped;
}

// The library writes these fields, which the compiler cannot see.
#pragma warning disable 649

public struct Step
{
    public long Number, CommandNumber;
    internal IntPtr Command;
    public Source Source;
    internal uint Reserved;
}

public struct Tick
{
    public Update Update;
    public long SignalUs;
    internal IntPtr Steps;
    public uint StepCount, Pending, HasUpdate, Reassigned;
}

public struct Frame
{
    public Packet Packet;
    public long OffsetUs, NextDeadlineUs;
    internal IntPtr Stamps;
    public uint Made;
    public ushort HasPacket, IsPlaying;
}

public struct Clock
{
    public double Rate;
    public long NextCommandUs;
    public uint Jumped;
    internal uint Reserved;
}

public struct World
{
    public long TimeUs, BufferedUs;
    public uint IsRunning;
    internal uint Reserved;
}

public struct Hint
{
    public long ShiftUs, Value;
    public uint HasHint;
    internal uint Reserved;
}

unsafe struct Message
{
    public fixed byte Text[512];
}

struct NativeServerOptions
{
    public uint Size, CommandBytes;
    public IntPtr Name, Timing, DefaultPolicy, IngestUrl, IngestToken, IngestCa, DataFolder, Experiments;
    public long RowUs, HitchUs;
    public ulong SpoolBytes;
    public double RecordShare;
    public IntPtr RecordPlayers;
    public uint RecordPlayerCount, ShadowCount;
    public IntPtr Shadows;
    public double ShadowShare;
    public IntPtr RecordFolder;
    public ulong RecordBytes;
    public uint SnapshotTicks, Reserved;
}

struct NativePlayerInfo
{
    public uint Size, Simulated;
    public IntPtr Id, MatchId, Platform, Region, Connection, Build, OutsideArms;
    public uint OutsideArmCount, DeadlinePacing;
}

struct OutsideArm
{
    public IntPtr Experiment, Arm;
}

struct NativeEnrollment
{
    public IntPtr Experiment, Arm, Cohort;
    public uint Phase, Forced;
}

struct NativeAssignment
{
    public IntPtr Policy, Enrollments;
    public uint EnrollmentCount, DeadlinePacing;
}

struct Layout
{
    public uint Offset, Size;
}

#pragma warning restore 649

public sealed class SlacklineException : Exception
{
    public readonly Status Status;

    internal SlacklineException(Status status, string message) : base(message)
    {
        Status = status;
    }
}

// Every argument is a number or a pointer, so a call marshals nothing and makes no garbage.
static unsafe class Native
{
#if UNITY_IOS && !UNITY_EDITOR
    const string Library = "__Internal";
#elif SLACKLINE_CLIENT_ONLY
    const string Library = "slackline_client";
#else
    const string Library = "slackline_c";
#endif
    const CallingConvention C = CallingConvention.Cdecl;
    const uint AbiVersion = 1;

    /// <summary>Throws on any failure but a refused packet, for which it returns false.</summary>
    public static bool Check(Status status, Message* error)
    {
        if (status != Status.Ok && status != Status.Refused)
            throw new SlacklineException(status, Utf8.Read((IntPtr)error));
        return status == Status.Ok;
    }

    public static void CheckVersion()
    {
        if (slackline_abi_version() != AbiVersion)
            throw new SlacklineException(Status.Invalid,
                                         "the library is not the one that Native.cs came with");
    }

    [DllImport(Library, CallingConvention = C)]
    public static extern uint slackline_abi_version();
    [DllImport(Library, CallingConvention = C)]
    public static extern Status slackline_layout(IntPtr name, Layout* layout, Message* error);
    [DllImport(Library, CallingConvention = C)]
    public static extern Status slackline_timing_default(Timing* timing, Message* error);
    [DllImport(Library, CallingConvention = C)]
    public static extern uint slackline_next_warning(Message* warning);
    [DllImport(Library, CallingConvention = C)]
    public static extern Status slackline_server_start(NativeServerOptions* options, IntPtr* server,
                                                       Message* error);
    [DllImport(Library, CallingConvention = C)]
    public static extern Status slackline_server_set_experiments(IntPtr server, byte* file, UIntPtr bytes,
                                                                 Message* error);
    [DllImport(Library, CallingConvention = C)]
    public static extern Status slackline_server_note_tick(IntPtr server, long latenessUs, uint matches,
                                                           Message* error);
    [DllImport(Library, CallingConvention = C)]
    public static extern Status slackline_server_send_outcome(IntPtr server, IntPtr player, IntPtr matchId,
                                                              IntPtr name, double value, IntPtr id,
                                                              Message* error);
    [DllImport(Library, CallingConvention = C)]
    public static extern Status slackline_server_counts(IntPtr server, Counts* counts, Message* error);
    [DllImport(Library, CallingConvention = C)]
    public static extern void slackline_server_stop(IntPtr server, uint patienceMs, Counts* counts);
    [DllImport(Library, CallingConvention = C)]
    public static extern Status slackline_player_join(IntPtr server, NativePlayerInfo* info, long nowUs,
                                                      IntPtr* player, Message* error);
    [DllImport(Library, CallingConvention = C)]
    public static extern Status slackline_player_receive(IntPtr player, long arrivalUs, Packet* packet,
                                                         Stamp* stamps, byte* commands, Message* error);
    [DllImport(Library, CallingConvention = C)]
    public static extern Status slackline_player_receive_bytes(IntPtr player, long arrivalUs, byte* bytes,
                                                               UIntPtr length, Message* error);
    [DllImport(Library, CallingConvention = C)]
    public static extern Status slackline_player_tick(IntPtr player, long nowUs, Tick* tick, Message* error);
    [DllImport(Library, CallingConvention = C)]
    public static extern Status slackline_player_assignment(IntPtr player, NativeAssignment* assignment,
                                                            Message* error);
    [DllImport(Library, CallingConvention = C)]
    public static extern Status slackline_player_provoke_panic(IntPtr player, Message* error);
    [DllImport(Library, CallingConvention = C)]
    public static extern void slackline_player_leave(IntPtr player);
    [DllImport(Library, CallingConvention = C)]
    public static extern Status slackline_client_new(Timing* timing, IntPtr* client, Message* error);
    [DllImport(Library, CallingConvention = C)]
    public static extern Status slackline_client_receive(IntPtr client, long nowUs, Update* update,
                                                         Message* error);
    [DllImport(Library, CallingConvention = C)]
    public static extern Status slackline_client_advance(IntPtr client, long nowUs, Frame* frame,
                                                         Message* error);
    [DllImport(Library, CallingConvention = C)]
    public static extern Status slackline_client_clock(IntPtr client, Clock* clock, Message* error);
    [DllImport(Library, CallingConvention = C)]
    public static extern Status slackline_client_encode(IntPtr client, byte* commands, uint commandBytes,
                                                        byte* bytes, UIntPtr capacity, UIntPtr* length,
                                                        Message* error);
    [DllImport(Library, CallingConvention = C)]
    public static extern void slackline_client_free(IntPtr client);
    [DllImport(Library, CallingConvention = C)]
    public static extern Status slackline_server_metrics(IntPtr server, byte* text, UIntPtr capacity,
                                                         UIntPtr* length, Message* error);
    [DllImport(Library, CallingConvention = C)]
    public static extern Status slackline_player_flags(IntPtr player, Cheats* flags, Message* error);
    [DllImport(Library, CallingConvention = C)]
    public static extern Status slackline_player_settings(IntPtr player, byte* bytes, UIntPtr capacity,
                                                          UIntPtr* length, Message* error);
    [DllImport(Library, CallingConvention = C)]
    public static extern Status slackline_client_receive_settings(IntPtr client, long nowUs, byte* bytes,
                                                                  UIntPtr length, Message* error);
    [DllImport(Library, CallingConvention = C)]
    public static extern Status slackline_client_snapshot(IntPtr client, long nowUs, long tick,
                                                          Message* error);
    [DllImport(Library, CallingConvention = C)]
    public static extern Status slackline_client_world(IntPtr client, long nowUs, World* world,
                                                       Message* error);
    [DllImport(Library, CallingConvention = C)]
    public static extern Status slackline_observed_join(IntPtr server, NativePlayerInfo* info, IntPtr client,
                                                        long nowUs, IntPtr* player, Message* error);
    [DllImport(Library, CallingConvention = C)]
    public static extern Status slackline_observed_input(IntPtr player, long arrivalUs, long tick,
                                                         long slackUs, Hint* hint, Message* error);
    [DllImport(Library, CallingConvention = C)]
    public static extern Status slackline_observed_rtt(IntPtr player, long rttUs, Message* error);
    [DllImport(Library, CallingConvention = C)]
    public static extern Status slackline_observed_assignment(IntPtr player, NativeAssignment* assignment,
                                                              Message* error);
    [DllImport(Library, CallingConvention = C)]
    public static extern void slackline_observed_leave(IntPtr player);
}
}
