//go:build !purego

#include "go_asm.h"
#include "textflag.h"

DATA lanes<>+0(SB)/8, $0x0706050403020100
DATA lanes<>+8(SB)/8, $0x0f0e0d0c0b0a0908
GLOBL lanes<>(SB), RODATA|NOPTR, $16

// WIDEN stores four 32-bit positions as picks.
#define WIDEN(positions, offset) \
	VPMOVZXDQ positions, Y2; \
	VPADDQ    Y5, Y2, Y2;    \
	VMOVDQU   Y2, offset(DI)

// This is drawInOrder, with the picks in Y0 and Y1, and with keyed.Stream.Below written out.
//
// func drawAVX2(picks *uint64, starts *[32]uint64, degrees *[32]uint32, streams *[32]keyed.Stream, neighbors *uint32, k, low, high int)
TEXT ·drawAVX2(SB), NOSPLIT, $0-64
	MOVQ      picks+0(FP), DI
	MOVQ      low+48(FP), SI            // the slot
	MOVQ      $0x9e3779b97f4a7c15, R11
	MOVQ      $0xbf58476d1ce4e5b9, R12
	MOVQ      $0x94d049bb133111eb, R13
	VPMOVZXBD lanes<>+0(SB), Y8
	VPMOVZXBD lanes<>+8(SB), Y9
	VPCMPEQD  Y10, Y10, Y10             // -1
	VPSRLD    $1, Y10, Y11              // above any rank

node:
	MOVQ    degrees+16(FP), AX
	MOVL    (AX)(SI*4), BX     // the positions still free
	MOVQ    k+40(FP), R8       // the number of picks
	VMOVDQA Y8, Y0
	VMOVDQA Y9, Y1
	CMPQ    BX, R8
	JGT     some
	MOVQ    BX, R8
	JMP     store

some:
	MOVQ    streams+24(FP), R10
	MOVQ    (R10)(SI*8), R9
	MOVQ    R8, CX
	VMOVDQA Y11, Y0
	VMOVDQA Y11, Y1

draw:
	ADDQ         R11, R9
	MOVQ         R9, AX
	SHRQ         $30, AX
	XORQ         R9, AX
	IMULQ        R12, AX
	MOVQ         AX, DX
	SHRQ         $27, AX
	XORQ         DX, AX
	IMULQ        R13, AX
	MOVQ         AX, DX
	SHRQ         $31, AX
	XORQ         DX, AX
	MULQ         BX
	VMOVD        DX, X4
	VPBROADCASTD X4, Y4            // the rank
	VPERM2I128   $0x08, Y0, Y0, Y2
	VPERM2I128   $0x21, Y1, Y0, Y3
	VPALIGNR     $12, Y2, Y0, Y2   // the picks, one lane up
	VPALIGNR     $12, Y3, Y1, Y3
	VPADDD       Y10, Y2, Y2
	VPADDD       Y10, Y3, Y3
	VPMAXSD      Y4, Y2, Y2
	VPMAXSD      Y4, Y3, Y3
	VPMINSD      Y2, Y0, Y0
	VPMINSD      Y3, Y1, Y1
	DECQ         BX
	DECQ         CX
	JNZ          draw
	MOVQ         R9, (R10)(SI*8)
	VPADDD       Y8, Y0, Y0
	VPADDD       Y9, Y1, Y1

store:
	MOVQ         starts+8(FP), AX
	MOVQ         SI, BX
	SHLQ         $const_slotShift, BX
	MOVQ         (AX)(SI*8), DX
	ORQ          BX, DX
	VMOVQ        DX, X5
	VPBROADCASTQ X5, Y5
	WIDEN(X0, 0)
	VEXTRACTI128 $1, Y0, X0
	WIDEN(X0, 32)
	CMPQ         R8, $8
	JLE          prefetch
	WIDEN(X1, 64)
	VEXTRACTI128 $1, Y1, X1
	WIDEN(X1, 96)

prefetch:
	SHLQ  $2, BX
	MOVQ  neighbors+32(FP), DX
	SUBQ  BX, DX               // cancels the slot in each pick
	TESTQ R8, R8
	JZ    next

pick:
	MOVQ       (DI), AX
	PREFETCHT0 (DX)(AX*4)
	ADDQ       $8, DI
	DECQ       R8
	JNZ        pick

next:
	INCQ SI
	CMPQ SI, high+56(FP)
	JLT  node
	VZEROUPPER
	RET
