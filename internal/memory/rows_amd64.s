//go:build !purego

#include "textflag.h"

#define ROWS_AHEAD 16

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
	LEAQ    ROWS_AHEAD(AX), DX
	CMPQ    DX, R12
	CMOVQGT R12, DX
	MOVQ    (R11)(DX*8), DX
	IMULQ   BX, DX
	ADDQ    R10, DX           // the row to prefetch
	MOVQ    (R11)(AX*8), SI
	IMULQ   BX, SI
	ADDQ    R10, SI
	MOVL    (R9)(AX*4), DI
	IMULQ   BX, DI
	ADDQ    R8, DI
	XORQ    CX, CX            // the offset within the row
	LEAQ    -64(BX), R13

line:
	PREFETCHNTA (DX)(CX*1)
	MOVOU       (SI)(CX*1), X0
	MOVOU       16(SI)(CX*1), X1
	MOVOU       32(SI)(CX*1), X2
	MOVOU       48(SI)(CX*1), X3
	MOVNTO      X0, (DI)(CX*1)
	MOVNTO      X1, 16(DI)(CX*1)
	MOVNTO      X2, 32(DI)(CX*1)
	MOVNTO      X3, 48(DI)(CX*1)
	ADDQ        $64, CX
	CMPQ        CX, R13
	JLE         line
	PREFETCHNTA -1(DX)(BX*1)
	CMPQ        CX, BX
	JEQ         next
	PREFETCHNTA (DX)(CX*1)

rest:
	MOVOU  (SI)(CX*1), X0
	MOVNTO X0, (DI)(CX*1)
	ADDQ   $16, CX
	CMPQ   CX, BX
	JLT    rest

next:
	INCQ AX
	CMPQ AX, count+48(FP)
	JLT  row
	SFENCE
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
