#include "textflag.h"

// func Lines(p unsafe.Pointer, stride uintptr)
TEXT ·Lines(SB), NOSPLIT, $0-16
	MOVQ       p+0(FP), AX
	MOVQ       stride+8(FP), BX
	PREFETCHT0 (AX)
	PREFETCHT0 (AX)(BX*1)
	PREFETCHT0 (AX)(BX*2)
	RET

// func Each(base unsafe.Pointer, indexes []uint32, size uintptr)
TEXT ·Each(SB), NOSPLIT, $0-40
	MOVQ  base+0(FP), AX
	MOVQ  indexes_base+8(FP), SI
	MOVQ  indexes_len+16(FP), CX
	MOVQ  size+32(FP), BX
	LEAQ  (SI)(CX*4), SI
	NEGQ  CX
	JZ    done

next:
	MOVL       (SI)(CX*4), DX
	IMULQ      BX, DX
	PREFETCHT0 (AX)(DX*1)
	INCQ       CX
	JNZ        next

done:
	RET
