#include "textflag.h"

#define REPEAT(byte, x, y) \
	MOVL         byte, AX; \
	VMOVD        AX, x;    \
	VPBROADCASTB x, y

// HALF classifies 32 bytes into one half of each of the three masks.
#define HALF(from, to) \
	VMOVDQU   from(SI), Y5;    \
	VPOR      Y5, Y4, Y4;      \
	VPCMPEQB  Y5, Y0, Y6;      \
	VPMOVMSKB Y6, AX;          \
	MOVL      AX, (to+0)(DI);  \
	VPCMPEQB  Y5, Y1, Y6;      \
	VPCMPEQB  Y5, Y2, Y7;      \
	VPOR      Y6, Y7, Y6;      \
	VPMOVMSKB Y6, AX;          \
	MOVL      AX, (to+8)(DI);  \
	VPCMPEQB  Y5, Y3, Y6;      \
	VPMOVMSKB Y6, AX;          \
	MOVL      AX, (to+16)(DI)

// func classifyAVX2(blocks []masks, text []byte, separator byte) (nonASCII bool)
TEXT ·classifyAVX2(SB), NOSPLIT, $0-57
	MOVQ    blocks_base+0(FP), DI
	MOVQ    blocks_len+8(FP), CX
	MOVQ    text_base+24(FP), SI
	MOVBLZX separator+48(FP), BX
	REPEAT(BX, X0, Y0)
	REPEAT($0x0a, X1, Y1) // LF
	REPEAT($0x0d, X2, Y2) // CR
	REPEAT($0x22, X3, Y3) // the quote
	VPXOR   Y4, Y4, Y4    // gathers the bits of all bytes
	TESTQ   CX, CX
	JZ      done

block:
	HALF(0, 0)
	HALF(32, 4)
	ADDQ $64, SI
	ADDQ $24, DI
	DECQ CX
	JNZ  block

done:
	VPMOVMSKB Y4, AX
	TESTL     AX, AX
	SETNE     nonASCII+56(FP)
	VZEROUPPER
	RET

// ROW stores the index of the start after the lowest break in BX, and clears that bit.
#define ROW(to) \
	BLSMSKQ BX, DX;           \
	ANDQ    AX, DX;           \
	POPCNTQ DX, DX;           \
	LEAL    -1(R8)(DX*1), DX; \
	MOVL    DX, to(R12);      \
	BLSRQ   BX, BX

// START stores the position after the lowest end in AX, and clears that bit.
#define START(to) \
	TZCNTQ AX, DX;      \
	ADDL   R11, DX;     \
	MOVL   DX, to(R12); \
	BLSRQ  AX, AX

// Rows are stored by twos and starts by eights, which is faster than a branch for each.
// What is stored beyond the true count is overwritten by the next block.
//
// func appendEndsBMI(starts, rows []int32, blocks []masks, position int) (startCount, rowCount int)
TEXT ·appendEndsBMI(SB), NOSPLIT, $0-96
	MOVQ  starts_base+0(FP), DI
	MOVQ  starts_len+8(FP), R8
	MOVQ  rows_base+24(FP), R9
	MOVQ  rows_len+32(FP), R10
	MOVQ  blocks_base+48(FP), SI
	MOVQ  blocks_len+56(FP), CX
	MOVQ  position+72(FP), R11
	INCQ  R11
	TESTQ CX, CX
	JZ    done

block:
	MOVQ    (SI), AX
	MOVQ    8(SI), BX
	ORQ     BX, AX
	LEAQ    (R9)(R10*4), R12
	POPCNTQ BX, DX
	ADDQ    DX, R10

twoRows:
	ROW(0)
	ROW(4)
	LEAQ 8(R12), R12
	JNZ  twoRows

	LEAQ    (DI)(R8*4), R12
	POPCNTQ AX, DX
	ADDQ    DX, R8

eightStarts:
	START(0)
	START(4)
	START(8)
	START(12)
	START(16)
	START(20)
	START(24)
	START(28)
	LEAQ 32(R12), R12
	JNZ  eightStarts

	ADDQ $64, R11
	ADDQ $24, SI
	DECQ CX
	JNZ  block

done:
	MOVQ R8, startCount+80(FP)
	MOVQ R10, rowCount+88(FP)
	RET
