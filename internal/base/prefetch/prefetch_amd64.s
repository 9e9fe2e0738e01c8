//go:build !purego

#include "textflag.h"

// func prefetch32(base unsafe.Pointer, size uintptr, indexes []uint32)
TEXT ·prefetch32(SB), NOSPLIT, $0-40
	MOVQ base+0(FP), AX
	MOVQ size+8(FP), BX
	MOVQ indexes_base+16(FP), SI
	MOVQ indexes_len+24(FP), CX
	LEAQ (SI)(CX*4), CX
	JMP  test

next:
	MOVL       (SI), DX
	IMULQ      BX, DX
	PREFETCHT0 (AX)(DX*1)
	ADDQ       $4, SI

test:
	CMPQ SI, CX
	JB   next
	RET

// func prefetch64(base unsafe.Pointer, size uintptr, indexes []uint64)
TEXT ·prefetch64(SB), NOSPLIT, $0-40
	MOVQ base+0(FP), AX
	MOVQ size+8(FP), BX
	MOVQ indexes_base+16(FP), SI
	MOVQ indexes_len+24(FP), CX
	MOVQ $0xffffffffffff, DI
	LEAQ (SI)(CX*8), CX
	JMP  test

next:
	MOVQ       (SI), DX
	ANDQ       DI, DX
	IMULQ      BX, DX
	PREFETCHT0 (AX)(DX*1)
	ADDQ       $8, SI

test:
	CMPQ SI, CX
	JB   next
	RET
