#include "textflag.h"

// func Lines(p unsafe.Pointer, stride uintptr)
TEXT ·Lines(SB), NOSPLIT, $0-16
	MOVD p+0(FP), R0
	MOVD stride+8(FP), R1
	PRFM (R0), PLDL1KEEP
	ADD  R1, R0
	PRFM (R0), PLDL1KEEP
	ADD  R1, R0
	PRFM (R0), PLDL1KEEP
	RET

// func Each(base unsafe.Pointer, indexes []uint32, size uintptr)
TEXT ·Each(SB), NOSPLIT, $0-40
	MOVD base+0(FP), R0
	MOVD indexes_base+8(FP), R1
	MOVD indexes_len+16(FP), R2
	MOVD size+32(FP), R3
	CBZ  R2, done

next:
	MOVWU.P 4(R1), R4
	MUL     R3, R4
	ADD     R0, R4
	PRFM    (R4), PLDL1KEEP
	SUB     $1, R2
	CBNZ    R2, next

done:
	RET
