//go:build !purego

#include "textflag.h"

// func siftAVX2(into *uint64, rows *uint32, count int, window *uint32, rowMask uint32, base uint64) (passed int)
TEXT ·siftAVX2(SB), NOSPLIT, $0-56
	MOVQ         into+0(FP), DI
	MOVQ         rows+8(FP), SI
	MOVQ         count+16(FP), R8
	MOVQ         window+24(FP), R9
	MOVL         rowMask+32(FP), AX
	MOVQ         base+40(FP), R10
	VMOVD        AX, X7
	VPBROADCASTD X7, Y7
	VPCMPEQD     Y6, Y6, Y6
	VPSRLD       $27, Y6, Y6 // 31

stretch: // of up to 64 rows, whose verdicts go to the bits of DX
	MOVQ    $64, R11
	CMPQ    R8, R11
	CMOVQLT R8, R11
	XORL    DX, DX
	XORL    CX, CX

eight:
	PREFETCHT0 768(SI)
	VPAND      (SI), Y7, Y0
	VPSRLD     $5, Y0, Y1
	VPCMPEQD   Y2, Y2, Y2
	VPXOR      Y3, Y3, Y3
	VPGATHERDD Y2, (R9)(Y1*4), Y3
	VPANDN     Y6, Y0, Y0
	VPSLLVD    Y0, Y3, Y3         // each row's bit becomes the sign
	VMOVMSKPS  Y3, AX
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
	VZEROUPPER
	RET
