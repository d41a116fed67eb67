"""Cross-compiling C for two Cortex-M boards, and running it under QEMU.

The firmware benchmark and the tests share this. It needs Debian's gcc-arm-none-eabi,
libnewlib-arm-none-eabi and qemu-system-arm.
"""

import subprocess
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

BOARDS = {
    "cortex-m0": ("microbit", ["-mcpu=cortex-m0"]),
    "cortex-m4f": ("mps2-an386", ["-mcpu=cortex-m4", "-mfpu=fpv4-sp-d16", "-mfloat-abi=hard"]),
}
_FLAGS = ["-mthumb", "-Os", "-ffunction-sections", "-fdata-sections"]
_LINK = ["-nostartfiles", "-Wl,--gc-sections,--no-warn-rwx-segments", "-lm"]
_TYPES = {"float64": "double", "float32": "float", "int32": "int32_t"}

# Both boards have flash at 0, and at least 16 kB of RAM at 0x20000000.
_MEMORY = """
MEMORY { flash : ORIGIN = 0, LENGTH = 256K  ram : ORIGIN = 0x20000000, LENGTH = 16K }
SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > flash
    .ARM.exidx : { *(.ARM.exidx*) . = ALIGN(4); } > flash
    .data : { data_start = .; *(.data*) data_end = .; } > ram AT > flash
    data_source = LOADADDR(.data);
    .bss : { *(.bss*) . = ALIGN(4); bss_end = .; } > ram
}
"""

# For each row it prints the status, the stack's depth and the outputs, as 32-bit words in hex.
_HARNESS = """
#include <stdint.h>
extern char data_start[], data_end[], data_source[];
extern uint32_t bss_end[];

static void semihost(int operation, const void *argument)
{
    register int r0 __asm__("r0") = operation;
    register const void *r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
}

static void print(uint32_t word)
{
    char text[10];
    for (int i = 0; i < 8; i++) text[i] = "0123456789abcdef"[(word >> (28 - 4 * i)) & 15];
    text[8] = ' ';
    text[9] = 0;
    semihost(4, text);
}

/* The stack below the caller is painted first, and then searched for its deepest change. */
#define MEASURE(function, type, width, rows, count, n_outputs) \\
    for (int r = 0; r < count; r++) { \\
        static union { type values[n_outputs]; uint32_t words[n_outputs * sizeof(type) / 4]; } y; \\
        volatile uint32_t *top, *p; \\
        __asm__ volatile("mov %%0, sp" : "=r"(top)); \\
        for (p = top - PAINTED; p < top; p++) *p = 0xA5C3E187; \\
        const int status = function((const type *)rows + r * width, y.values); \\
        for (p = top - PAINTED; p < top && *p == 0xA5C3E187;) p++; \\
        print(status); \\
        print(4 * (top - p)); \\
        for (unsigned j = 0; j < sizeof y / 4; j++) print(y.words[j]); \\
    }
#define PAINTED 512

%(declarations)s

__attribute__((noinline)) static void harness(void)
{
%(calls)s
}

static void fault(void) { semihost(0x18, (void *)0x20023); }

void reset(void)
{
#ifdef __ARM_FP
    *(volatile uint32_t *)0xE000ED88 |= 15 << 20;
    __asm__ volatile("dsb; isb");
#endif
    for (int i = 0; i < data_end - data_start; i++) data_start[i] = data_source[i];
    harness();
    semihost(0x18, (void *)0x20026);
}

__attribute__((section(".vectors"), used))
static void (*const vectors[])(void) = {(void (*)(void))0x20004000, reset, fault, fault};
"""


class Call(NamedTuple):
    """``int function(const T *row, T *outputs)`` on each row, where T is the rows' type."""

    function: str
    rows: Any
    n_outputs: int


class Result(NamedTuple):
    statuses: list[int]
    outputs: Any
    stack: int


class Linked(NamedTuple):
    flash: int  # code, constants, and the first values of variables
    ram: int
    symbols: list[str]


def compiled(source: Path, processor: str, *flags: str) -> Path:
    target = source.with_suffix(f".{processor}.o")
    _gcc(processor, *flags, "-c", source, "-o", target)
    return target


def linked(code: Path, processor: str, function: str, *flags: str) -> Linked:
    """The sizes of one function of an object file, with all that it needs."""
    program = code.with_suffix(".elf")
    _gcc(
        processor,
        code,
        *_LINK,
        *flags,
        f"-Wl,--entry={function},--require-defined={function}",
        "-o",
        program,
    )
    text, data, bss = map(int, _output("arm-none-eabi-size", program).split()[6:9])
    symbols = _output("arm-none-eabi-nm", "--format=just-symbols", program).split()
    return Linked(text + data, data + bss, symbols)


def run(code: Path, processor: str, calls: list[Call], *options: str) -> list[Result]:
    declarations, lines = [], []
    for index, (function, rows, n_outputs) in enumerate(calls):
        ctype, words = _TYPES[rows.dtype.name], rows.ravel().view(np.uint32).tolist()
        table = ", ".join(map(hex, [*words, 0]))
        declarations.append(f"int {function}(const {ctype} *, {ctype} *);")
        declarations.append(f"static const _Alignas(8) uint32_t rows{index}[] = {{{table}}};")
        shape = f"{rows.shape[1]}, rows{index}, {len(rows)}, {n_outputs}"
        lines.append(f"MEASURE({function}, {ctype}, {shape})")
    harness, memory, program = (code.with_name(x) for x in ("harness.c", "memory.ld", "run.elf"))
    harness.write_text(
        _HARNESS % {"declarations": "\n".join(declarations), "calls": "\n".join(lines)}
    )
    memory.write_text(_MEMORY)
    _gcc(processor, harness, code, *_LINK, "-T", memory, "-o", program)
    machine = ["-machine", BOARDS[processor][0], "-nodefaults", "-nic", "none", "-display", "none"]
    console = ["-chardev", "stdio,id=out", "-semihosting-config", "enable=on,chardev=out"]
    printed = _output("qemu-system-arm", *machine, *console, *options, "-kernel", program)
    words, results = np.array([int(word, 16) for word in printed.split()], np.uint32), []
    for _, rows, n_outputs in calls:
        own, words = np.split(words, [len(rows) * (2 + n_outputs * rows.itemsize // 4)])
        own = own.reshape(len(rows), -1)
        statuses, outputs = own[:, 0].view(np.int32), own[:, 2:].copy().view(rows.dtype)
        results.append(Result(statuses.tolist(), outputs, int(own[:, 1].max())))
    return results


def run_counting(code: Path, processor: str, call: Call) -> tuple[Result, float]:
    """Also the mean number of instructions for a row, from a trace of every one."""
    log = code.with_name("trace.log")
    old = "-singlestep" in _output("qemu-system-arm", "-help")
    stepping = ["-singlestep"] if old else ["-accel", "tcg,one-insn-per-tb=on"]
    (result,) = run(code, processor, [call], *stepping, "-d", "exec,nochain", "-D", str(log))
    count, inside = 0, False
    for line in log.read_text().splitlines():
        symbol = line.rpartition(" ")[2]
        inside = symbol == call.function or (inside and symbol != "harness")
        count += inside
    return result, count / len(call.rows)


def _gcc(processor: str, *arguments: Any) -> None:
    _output("arm-none-eabi-gcc", *BOARDS[processor][1], *_FLAGS, *arguments)


def _output(*command: Any) -> str:
    done = subprocess.run(
        list(map(str, command)),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
    )
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stderr[-4000:]}")
    return done.stdout
