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
