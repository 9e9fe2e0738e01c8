//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// func relabelRows(positions *int32, rows *uint32, count int, slots []uint32, nodes *uint32, size int, base uint32) (done, newSize int)
TEXT ·relabelRows(SB), NOSPLIT, $0-88
	MOVQ positions+0(FP), DI
	MOVQ rows+8(FP), SI
	MOVQ count+16(FP), CX
	MOVQ slots_base+24(FP), R8
	MOVQ slots_len+32(FP), R9
	MOVQ nodes+48(FP), R10
	MOVQ size+56(FP), R11
	MOVL base+64(FP), R12
	XORQ AX, AX

next:
	MOVL       (4*const_relabelAhead)(SI)(AX*4), DX
	PREFETCHT0 (R8)(DX*4)
	MOVL       (SI)(AX*4), DX
	CMPQ       DX, R9
	JAE        done
	MOVL       DX, (R10)(R11*4)
	MOVL       (R8)(DX*4), BX
	SUBL       R12, BX          // borrows if the row is new
	CMOVLCS    R11, BX
	ADCQ       $0, R11
	MOVL       BX, (DI)(AX*4)
	ADDL       R12, BX
	MOVL       BX, (R8)(DX*4)
	INCQ       AX
	CMPQ       AX, CX
	JLT        next

done:
	MOVQ AX, done+72(FP)
	MOVQ R11, newSize+80(FP)
	RET
