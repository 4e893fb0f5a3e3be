#include "go_asm.h"
#include "textflag.h"

// A key goes through three steps, each of which prefetches what the next one reads.
// One loop takes all three, on keys that are LAG apart, so that the processor has
// work to do while it waits for memory. CX is four times the position in the batch.
#define LAG 64 // at most half a batch

#define LO(lag) (keySet_keys+tableKey_lo-16*lag)(SI)(CX*4)
#define HI(lag) (keySet_keys+tableKey_hi-16*lag)(SI)(CX*4)
#define FOUND(lag) (keySet_found-4*lag)(SI)(CX*1)

// HOME sets found to the first cell for the key's hash, as tableKey.hash and home do.
#define HOME \
	MOVQ       LO(0), AX;                     \
	XORQ       R8, AX;                        \
	MOVQ       HI(0), DX;                     \
	TESTQ      DX, DX;                        \
	CMOVQMI    R14, DX;                       \
	XORQ       R9, DX;                        \
	MULQ       DX;                            \
	XORQ       DX, AX;                        \
	IMULQ      R10, AX;                       \
	MULQ       (keySet_index+8)(SI);          \
	MOVL       DX, FOUND(0);                  \
	PREFETCHT0 (DI)(DX*4)

// ROW sets found to the row in that cell. A row may start in one cache line and end in the next.
#define ROW \
	MOVL       FOUND(LAG), AX; \
	MOVL       (DI)(AX*4), AX; \
	ANDL       R11, AX;        \
	MOVL       AX, FOUND(LAG); \
	IMULQ      R13, AX;        \
	ADDQ       R12, AX;        \
	PREFETCHT0 (AX);           \
	PREFETCHT0 -1(AX)(R13*1)

// COMPARE shifts a bit into BX, which is 1 unless the row has the key, and stores BX in missed.
#define COMPARE \
	MOVL  FOUND(2*LAG), AX;           \
	IMULQ R13, AX;                    \
	MOVQ  tableKey_lo(R12)(AX*1), DX; \
	MOVQ  tableKey_hi(R12)(AX*1), AX; \
	XORQ  LO(2*LAG), DX;              \
	XORQ  HI(2*LAG), AX;              \
	ORQ   DX, AX;                     \
	NEGQ  AX;                         \
	ADCQ  BX, BX;                     \
	LEAQ  (-4*2*LAG)(CX), AX;         \
	SHRQ  $8, AX;                     \
	MOVQ  BX, keySet_missed(SI)(AX*8)

#define UNTIL(position, loop) \
	ADDQ $4, CX;              \
	CMPQ CX, $(4*(position)); \
	JLT  loop

// func guessRowsOfFullBatch(s *keySet)
TEXT ·guessRowsOfFullBatch(SB), NOSPLIT, $0-8
	MOVQ s+0(FP), SI
	MOVQ keySet_index(SI), DI
	MOVQ (keySet_seed+tableKey_lo)(SI), R8
	MOVQ (keySet_seed+tableKey_hi)(SI), R9
	MOVQ $const_hashMultiplier, R10
	MOVL keySet_rowMask(SI), R11
	MOVQ keySet_firstRow(SI), R12
	MOVQ keySet_rowSize(SI), R13
	XORL R14, R14
	XORL CX, CX

first:
	HOME
	UNTIL(LAG, first)

firstTwo:
	HOME
	ROW
	UNTIL(2*LAG, firstTwo)

all:
	HOME
	ROW
	COMPARE
	UNTIL(const_tableBatch, all)

lastTwo:
	ROW
	COMPARE
	UNTIL(const_tableBatch+LAG, lastTwo)

last:
	COMPARE
	UNTIL(const_tableBatch+2*LAG, last)
	RET
