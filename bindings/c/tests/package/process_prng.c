// Rust's standard library takes random bytes from bcryptprimitives.dll. Windows 10 has it, and
// Debian 12's Wine does not.

#include <windows.h>

#include <ntsecapi.h>

__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE bytes, SIZE_T length) {
    return RtlGenRandom(bytes, (ULONG)length);
}
