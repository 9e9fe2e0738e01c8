//go:build !purego

#include "textflag.h"

// ROW puts in reg the address of the row so many after the one in hand, or of the last one.
#define ROW(ahead, reg) \
	LEAQ    ahead(AX), reg;    \
	CMPQ    reg, R12;          \
	CMOVQGT R12, reg;          \
	MOVQ    (R11)(reg*8), reg; \
	IMULQ   BX, reg;           \
	ADDQ    R10, reg

// func streamRows(to *byte, positions *uint32, from *byte, indexes []uint64, count, rowBytes int)
TEXT ·streamRows(SB), NOSPLIT, $0-64
	MOVQ to+0(FP), R8
	MOVQ positions+8(FP), R9
	MOVQ from+16(FP), R10
	MOVQ indexes_base+24(FP), R11
	MOVQ indexes_len+32(FP), R12
	MOVQ rowBytes+56(FP), BX
	DECQ R12                      // the last index
	XORQ AX, AX                   // the row in hand

row:
	ROW(24, DX)
	PREFETCHT0 (DX) // finds the page
	ROW(8, DX)
	PREFETCHNTA -1(DX)(BX*1)
	MOVQ        (R11)(AX*8), SI
	IMULQ       BX, SI
	ADDQ        R10, SI
	MOVL        (R9)(AX*4), DI
	IMULQ       BX, DI
	ADDQ        R8, DI
	MOVQ        BX, CX          // the bytes left
	TESTQ       $16, DI
	JZ          aligned
	VMOVDQU     (SI), X0
	VMOVNTDQ    X0, (DI)
	ADDQ        $16, SI
	ADDQ        $16, DI
	SUBQ        $16, CX

aligned:
	SUBQ $128, CX
	JLT  rest

lines:
	PREFETCHNTA (DX)
	PREFETCHNTA 64(DX)
	VMOVDQU     (SI), Y0
	VMOVDQU     32(SI), Y1
	VMOVDQU     64(SI), Y2
	VMOVDQU     96(SI), Y3
	VMOVNTDQ    Y0, (DI)
	VMOVNTDQ    Y1, 32(DI)
	VMOVNTDQ    Y2, 64(DI)
	VMOVNTDQ    Y3, 96(DI)
	ADDQ        $128, DX
	ADDQ        $128, SI
	ADDQ        $128, DI
	SUBQ        $128, CX
	JGE         lines

rest:
	ADDQ $128, CX
	JZ   next

piece:
	PREFETCHNTA (DX)
	VMOVDQU     (SI), X0
	VMOVNTDQ    X0, (DI)
	ADDQ        $16, DX
	ADDQ        $16, SI
	ADDQ        $16, DI
	SUBQ        $16, CX
	JNZ         piece

next:
	INCQ AX
	CMPQ AX, count+48(FP)
	JLT  row
	SFENCE
	VZEROUPPER
	RET

// func halveVectors(to *uint16, from *float32, count int)
TEXT ·halveVectors(SB), NOSPLIT, $0-24
	MOVQ to+0(FP), DI
	MOVQ from+8(FP), SI
	MOVQ count+16(FP), CX
	SUBQ $8, CX           // the last vector may overlap the one before
	XORQ AX, AX

vector:
	VMOVUPS   (SI)(AX*4), Y0
	VCVTPS2PH $0, Y0, (DI)(AX*2)
	ADDQ      $8, AX
	CMPQ      AX, CX
	JLT       vector
	VMOVUPS   (SI)(CX*4), Y0
	VCVTPS2PH $0, Y0, (DI)(CX*2)
	VZEROUPPER
	RET
