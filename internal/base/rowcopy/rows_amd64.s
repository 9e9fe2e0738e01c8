//go:build !purego

#include "textflag.h"

// Each cache line of a row has instructions of its own. A loop over the lines is a fifth slower,
// likely because the CPU sees its stride and fetches past the row's end.

// FETCH prefetches one line at DX, of the CX bytes there.
#define FETCH(offset) \
	CMPQ        CX, $offset; \
	JLE         fetched;     \
	PREFETCHNTA offset(DX)

// MOVE copies one vector from SI to DI, of the CX bytes there.
#define MOVE(offset) \
	CMPQ     CX, $(offset+32); \
	JLT      last;             \
	VMOVDQU  offset(SI), Y0;   \
	VMOVNTDQ Y0, offset(DI)

// AHEAD sets DX to the row that is so many after the one in hand, or to the last.
#define AHEAD(rows) \
	MOVQ    AX, DX;          \
	ADDQ    rows, DX;        \
	CMPQ    DX, R12;         \
	CMOVQGT R12, DX;         \
	MOVQ    (R11)(DX*8), DX; \
	IMULQ   BX, DX;          \
	ADDQ    R10, DX

// func streamRows(to *byte, positions *uint32, from *byte, indexes []uint64, count, rowBytes, toRows, fromRows, far, near int) (done int)
TEXT ·streamRows(SB), NOSPLIT, $0-104
	MOVQ to+0(FP), R8
	MOVQ positions+8(FP), R9
	MOVQ from+16(FP), R10
	MOVQ indexes_base+24(FP), R11
	MOVQ indexes_len+32(FP), R12
	MOVQ rowBytes+56(FP), BX
	DECQ R12                      // the last index
	XORQ AX, AX                   // the row in hand

row:
	AHEAD(far+80(FP))
	PREFETCHNTA (DX)
	PREFETCHNTA 64(DX)
	PREFETCHNTA 127(DX)
	AHEAD(near+88(FP))
	LEAQ -64(BX), CX // the last line is fetched by the row's last byte

fetch:
	PREFETCHNTA (DX)
	FETCH(64); FETCH(128); FETCH(192); FETCH(256); FETCH(320); FETCH(384); FETCH(448)
	ADDQ $512, DX
	SUBQ $512, CX
	JGT  fetch

fetched:
	PREFETCHNTA 63(DX)(CX*1)
	MOVQ     (R11)(AX*8), SI
	CMPQ     SI, fromRows+72(FP)
	JAE      done
	IMULQ    BX, SI
	ADDQ     R10, SI
	MOVL     (R9)(AX*4), DI
	CMPQ     DI, toRows+64(FP)
	JAE      done
	IMULQ    BX, DI
	ADDQ     R8, DI
	MOVQ     BX, CX
	TESTQ    $16, DI
	JZ       move
	VMOVDQU  (SI), X0
	VMOVNTDQ X0, (DI)
	ADDQ     $16, SI
	ADDQ     $16, DI
	SUBQ     $16, CX

move:
	MOVE(0); MOVE(32); MOVE(64); MOVE(96); MOVE(128); MOVE(160); MOVE(192); MOVE(224)
	MOVE(256); MOVE(288); MOVE(320); MOVE(352); MOVE(384); MOVE(416); MOVE(448); MOVE(480)
	ADDQ $512, SI
	ADDQ $512, DI
	SUBQ $512, CX
	JMP  move

last:
	TESTQ    $16, CX
	JZ       next
	VMOVDQU  -16(SI)(CX*1), X0
	VMOVNTDQ X0, -16(DI)(CX*1)

next:
	INCQ AX
	CMPQ AX, count+48(FP)
	JLT  row

done:
	MOVQ AX, done+96(FP)
	SFENCE
	VZEROUPPER
	RET
