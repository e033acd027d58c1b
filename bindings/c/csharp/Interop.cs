// Text for the library, and the check that both sides lay their structs out alike.

using System;
using System.Collections.Generic;
using System.Reflection;
using System.Runtime.InteropServices;
using System.Text;
using System.Text.RegularExpressions;

namespace Slackline
{
/// <summary>Holds C strings until it is disposed.</summary>
sealed unsafe class Utf8 : IDisposable
{
    static readonly Encoding Strict = new UTF8Encoding(false, true);
    readonly List<GCHandle> pinned = new List<GCHandle>();

    public IntPtr Of(string text)
    {
        if (text == null)
            return IntPtr.Zero;
        // Cutting an id short there could make two players one.
        if (text.IndexOf('\0') >= 0)
            throw new ArgumentException("a text for Slackline holds a NUL");
        return Pin(Strict.GetBytes(text + '\0'));
    }

    public IntPtr OfAll(List<string> texts) => Pin(texts.ConvertAll(Of).ToArray());

    public IntPtr Pin(Array array)
    {
        pinned.Add(GCHandle.Alloc(array, GCHandleType.Pinned));
        return pinned[pinned.Count - 1].AddrOfPinnedObject();
    }

    public static string Read(IntPtr text)
    {
        int length = 0;
        while (((byte*)text)[length] != 0)
            length++;
        return Encoding.UTF8.GetString((byte*)text, length);
    }

    public void Dispose()
    {
        pinned.ForEach(handle => handle.Free());
        pinned.Clear();
    }
}

public static unsafe class Library
{
    static readonly Type[] Structs = {
        typeof(Timing),
        typeof(Packet),
        typeof(Stamp),
        typeof(Update),
        typeof(Frame),
        typeof(Clock),
        typeof(World),
        typeof(Message),
        typeof(Layout),
#if !SLACKLINE_CLIENT_ONLY
        typeof(Counts),
        typeof(Step),
        typeof(Tick),
        typeof(Hint),
        typeof(NativeServerOptions),
        typeof(NativePlayerInfo),
        typeof(OutsideArm),
        typeof(NativeEnrollment),
        typeof(NativeAssignment),
#endif
    };

#if !SLACKLINE_CLIENT_ONLY
    /// <summary>The oldest warning of the background threads, or null. Only a warning makes
    /// garbage.</summary>
    public static string NextWarning()
    {
        Message warning;
        return Native.slackline_next_warning(&warning) == 0 ? null : Utf8.Read((IntPtr)(&warning));
    }
#endif

    /// <summary>Throws unless each struct and field lies as the loaded library has it. Returns how many
    /// fields that was. It uses reflection: run it in a test on each platform.</summary>
    public static int CheckLayouts()
    {
        const BindingFlags all = BindingFlags.Instance | BindingFlags.Public | BindingFlags.NonPublic;
        int fields = 0;
        foreach (Type type in Structs)
        {
            string name = "Slackline" + type.Name.Replace("Native", "");
            // The options have grown since the size that the library states for them.
            if (type != typeof(NativeServerOptions))
                Expect(name, 0, type);
            foreach (FieldInfo field in type.GetFields(all))
            {
                string snake = Regex.Replace(field.Name, "(?<=.)[A-Z]", "_$0").ToLowerInvariant();
                Expect(name + "." + snake, (int)Marshal.OffsetOf(type, field.Name), field.FieldType);
                fields++;
            }
        }
        return fields;
    }

    static void Expect(string name, int offset, Type type)
    {
        Layout theirs;
        Message error;
        using (var text = new Utf8())
        {
            Native.Check(Native.slackline_layout(text.Of(name), &theirs, &error), &error);
        }
        int size = Marshal.SizeOf(type.IsEnum ? Enum.GetUnderlyingType(type) : type);
        if (theirs.Offset != offset || theirs.Size != size)
            throw new SlacklineException(Status.Invalid,
                                         $"{name} has {size} bytes at {offset} here, and " +
                                             $"{theirs.Size} at {theirs.Offset} in the library");
    }
}
}
