package cgroup

import (
	"fmt"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Deny has the kernel refuse some devices to the group's processes, for as long as
// the group exists. It needs root. Cgroup v2 has no file for this: it takes a BPF program.
func (g Group) Deny(devices []Device) error {
	if len(devices) == 0 {
		return nil
	}
	dir, err := os.Open(string(g))
	if err != nil {
		return err
	}
	defer dir.Close()
	program, err := load(deviceFilter(devices))
	if err != nil {
		return fmt.Errorf("load a filter on devices: %w", err)
	}
	defer unix.Close(program)
	// With this flag the filters of the groups above hold too, and none below can replace it.
	attach := struct{ group, program, kind, flags uint32 }{uint32(dir.Fd()), uint32(program), unix.BPF_CGROUP_DEVICE, unix.BPF_F_ALLOW_MULTI}
	if _, err := bpf(unix.BPF_PROG_ATTACH, &attach); err != nil {
		return fmt.Errorf("attach a filter on devices to %s: %w", g, err)
	}
	return nil
}

// An instruction is the kernel's struct bpf_insn, on a little-endian machine.
type instruction struct {
	code      uint8
	registers uint8 // The destination, and in the upper half the source.
	offset    int16
	value     int32
}

// deviceFilter is given a struct bpf_cgroup_dev_ctx, and returns 0 to refuse or 1 to allow:
//
//	kind, major, minor, result = request[0] & 0xffff, request[1], request[2], 0
//	if kind == character && major == 195 && minor == 1 { return result } // For each device.
//	return 1
func deviceFilter(denied []Device) []instruction {
	const result, request, kind, major, minor = 0, 1, 2, 3, 4 // Registers.
	read := func(register uint8, word int16) instruction {
		return instruction{code: unix.BPF_LDX | unix.BPF_MEM | unix.BPF_W, registers: register | request<<4, offset: 4 * word}
	}
	compute := func(operation, register uint8, value int32) instruction {
		return instruction{code: unix.BPF_ALU64 | unix.BPF_K | operation, registers: register, value: value}
	}
	skipUnless := func(register uint8, value uint32, skipped int16) instruction {
		return instruction{code: unix.BPF_JMP | unix.BPF_K | unix.BPF_JNE, registers: register, offset: skipped, value: int32(value)}
	}
	exit := instruction{code: unix.BPF_JMP | unix.BPF_EXIT}

	program := []instruction{
		read(kind, 0), compute(unix.BPF_AND, kind, 0xffff), read(major, 1), read(minor, 2), compute(unix.BPF_MOV, result, 0),
	}
	for _, device := range denied {
		program = append(program,
			skipUnless(kind, unix.BPF_DEVCG_DEV_CHAR, 3), skipUnless(major, device.Major, 2), skipUnless(minor, device.Minor, 1), exit)
	}
	return append(program, compute(unix.BPF_MOV, result, 1), exit)
}

func load(program []instruction) (fd int, _ error) {
	license := new(byte) // An empty one will do for a program that calls nothing in the kernel.
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(&program[0])
	pinner.Pin(license)
	return bpf(unix.BPF_PROG_LOAD, &struct {
		kind, length     uint32
		program, license uint64
	}{
		unix.BPF_PROG_TYPE_CGROUP_DEVICE, uint32(len(program)),
		uint64(uintptr(unsafe.Pointer(&program[0]))), uint64(uintptr(unsafe.Pointer(license))),
	})
}

// bpf makes the system call with the leading fields of a union bpf_attr.
func bpf[Attributes any](command uintptr, attributes *Attributes) (int, error) {
	for {
		result, _, errno := unix.Syscall(unix.SYS_BPF, command, uintptr(unsafe.Pointer(attributes)), unsafe.Sizeof(*attributes))
		switch errno {
		case 0:
			return int(result), nil
		case unix.EAGAIN: // A signal interrupted the kernel's check of the program.
		default:
			return 0, errno
		}
	}
}
