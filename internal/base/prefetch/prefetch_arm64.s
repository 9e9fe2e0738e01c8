//go:build !purego

#include "textflag.h"

// func prefetch32(base unsafe.Pointer, size uintptr, indexes []uint32)
TEXT ·prefetch32(SB), NOSPLIT, $0-40
	MOVD base+0(FP), R0
	MOVD size+8(FP), R1
	MOVD indexes_base+16(FP), R2
	MOVD indexes_len+24(FP), R3
	CBZ  R3, done

next:
	MOVWU.P 4(R2), R4
	MUL     R1, R4, R4
	ADD     R0, R4, R4
	PRFM    (R4), PLDL1KEEP
	SUB     $1, R3
	CBNZ    R3, next

done:
	RET

// func prefetch64(base unsafe.Pointer, size uintptr, indexes []uint64)
TEXT ·prefetch64(SB), NOSPLIT, $0-40
	MOVD base+0(FP), R0
	MOVD size+8(FP), R1
	MOVD indexes_base+16(FP), R2
	MOVD indexes_len+24(FP), R3
	CBZ  R3, done

next:
	MOVD.P 8(R2), R4
	AND    $0xffffffffffff, R4
	MUL    R1, R4, R4
	ADD    R0, R4, R4
	PRFM   (R4), PLDL1KEEP
	SUB    $1, R3
	CBNZ   R3, next

done:
	RET
