#include "textflag.h"

// Each kind of white space is at the index of its low four bits.
DATA  spaces<>+0(SB)/8, $0x0000000000000020
DATA  spaces<>+8(SB)/8, $0x00000d0c0b0a0900
GLOBL spaces<>(SB), RODATA|NOPTR, $16

// SPACES sets a bit for each of 32 bytes that equals what the table has for it.
#define SPACES(from, to) \
	VMOVDQU   from(SI), Y1; \
	VPSHUFB   Y1, Y0, Y2;   \
	VPCMPEQB  Y1, Y2, Y2;   \
	VPMOVMSKB Y2, to

// EDGES appends the positions of the bits in the lowest byte of AX, and drops that byte.
// It always stores eight. Those beyond the true count are overwritten by the next.
#define EDGES \
	MOVBLZX   AX, DX;         \
	SHRQ      $8, AX;         \
	VPMOVZXBD (R9)(DX*8), Y1; \
	VPADDD    Y3, Y1, Y1;     \
	VMOVDQU   Y1, (DI)(R8*4); \
	VPADDD    Y4, Y3, Y3;     \
	POPCNTL   DX, DX;         \
	ADDQ      DX, R8

// func appendBlocksAVX2(edges []uint32, text []byte, position int) (count int)
TEXT ·appendBlocksAVX2(SB), NOSPLIT, $0-64
	MOVQ           edges_base+0(FP), DI
	MOVQ           edges_len+8(FP), R8
	MOVQ           text_base+24(FP), SI
	MOVQ           text_len+32(FP), CX
	MOVQ           position+48(FP), AX
	VMOVD          AX, X3
	VPBROADCASTD   X3, Y3
	MOVL           $8, AX
	VMOVD          AX, X4
	VPBROADCASTD   X4, Y4
	LEAQ           ·bitPositions(SB), R9
	VBROADCASTI128 spaces<>(SB), Y0
	LEAQ           1(R8), R10
	ANDQ           $1, R10             // 1 if the byte before is white space
	SHRQ           $6, CX
	JZ             done

block:
	SPACES(0, BX)
	SPACES(32, AX)
	SHLQ $32, AX
	ORQ  AX, BX
	LEAQ (R10)(BX*2), AX
	XORQ BX, AX
	MOVQ BX, R10
	SHRQ $63, R10
	EDGES
	EDGES
	EDGES
	EDGES
	EDGES
	EDGES
	EDGES
	EDGES
	ADDQ $64, SI
	DECQ CX
	JNZ  block

done:
	MOVQ R8, count+56(FP)
	VZEROUPPER
	RET
