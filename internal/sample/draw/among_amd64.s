//go:build !purego

#include "textflag.h"

// TEST shifts the bit of the row at an offset into AX. A gather of eight words is slower on AMD.
#define TEST(offset) \
	MOVL   offset(SI), BX;  \
	BEXTRL R12, BX, R13;    \
	MOVL   (R9)(R13*4), R13; \
	BTL    BX, R13;         \
	ADCL   AX, AX

// func siftBMI(into *uint64, rows *uint32, count int, window *uint32, rowMask uint32, base uint64) (passed int)
TEXT ·siftBMI(SB), NOSPLIT, $0-56
	MOVQ    into+0(FP), DI
	MOVQ    rows+8(FP), SI
	MOVQ    count+16(FP), R8
	MOVQ    window+24(FP), R9
	MOVL    rowMask+32(FP), R12
	MOVQ    base+40(FP), R10
	POPCNTL R12, R12
	SHLL    $8, R12
	SUBL    $(5*256-5), R12 // the field of a row that is its word: from bit 5 up to the mask's end

stretch: // of up to 64 rows, whose verdicts go to the bits of DX
	MOVQ    $64, R11
	CMPQ    R8, R11
	CMOVQLT R8, R11
	XORL    DX, DX
	XORL    CX, CX

eight:
	PREFETCHT0 768(SI)
	XORL       AX, AX
	TEST(28)
	TEST(24)
	TEST(20)
	TEST(16)
	TEST(12)
	TEST(8)
	TEST(4)
	TEST(0)
	SHLXQ      CX, AX, AX
	ORQ        AX, DX
	ADDQ       $32, SI
	ADDQ       $8, CX
	CMPQ       CX, R11
	JLT        eight

	BZHIQ R11, DX, DX
	JZ    next

emit:
	TZCNTQ DX, AX
	ADDQ   R10, AX
	MOVQ   AX, (DI)
	ADDQ   $8, DI
	BLSRQ  DX, DX
	JNZ    emit

next:
	ADDQ $64, R10
	SUBQ R11, R8
	JNZ  stretch

	SUBQ into+0(FP), DI
	SHRQ $3, DI
	MOVQ DI, passed+48(FP)
	RET
