//go:build !purego

#include "go_asm.h"
#include "textflag.h"

#define EVERY_LANE(value, to) \
	MOVQ         $value, AX; \
	VPBROADCASTQ AX, to

// This is drawInOrder for a whole chunk, with a node in each of eight lanes, and with
// keyed.Stream.Below written out. The frame has a vector for each pick.
//
// func drawAVX512(picks *uint64, starts *[32]uint64, degrees *[32]uint32, streams *[32]keyed.Stream, neighbors *uint32, k int)
TEXT ·drawAVX512(SB), 0, $1088-48
	MOVQ         picks+0(FP), DI
	MOVQ         starts+8(FP), R8
	MOVQ         degrees+16(FP), R9
	MOVQ         streams+24(FP), R10
	MOVQ         neighbors+32(FP), R11
	MOVQ         k+40(FP), R12
	LEAQ         63(SP), R13
	ANDQ         $-64, R13
	VPBROADCASTQ R12, Z16
	EVERY_LANE(0x9e3779b97f4a7c15, Z17)
	EVERY_LANE(0xbf58476d1ce4e5b9, Z18)
	EVERY_LANE(0x94d049bb133111eb, Z19)
	EVERY_LANE(1, Z20)
	SHLQ         $6, R12
	ADDQ         R13, R12               // the end of the picks' vectors
	XORQ         SI, SI                 // the slot

nodes:
	VPMOVZXDQ (R9)(SI*4), Z0  // the positions still free
	VMOVDQU64 (R10)(SI*8), Z1
	VPCMPGTQ  Z16, Z0, K1     // the others take every position, so their ranks are 0
	MOVQ      R13, BX

draw:
	VPADDQ     Z17, Z1, K1, Z1
	VPSRLQ     $30, Z1, Z2
	VPXORQ     Z1, Z2, Z2
	VPMULLQ    Z18, Z2, Z2
	VPSRLQ     $27, Z2, Z3
	VPXORQ     Z3, Z2, Z2
	VPMULLQ    Z19, Z2, Z2
	VPSRLQ     $31, Z2, Z3
	VPXORQ     Z3, Z2, Z2
	VPSRLQ     $32, Z2, Z3
	VPMULUDQ   Z0, Z2, Z2
	VPMULUDQ   Z0, Z3, Z3
	VPSRLQ     $32, Z2, Z2
	VPADDQ     Z3, Z2, Z2
	VPSRLQ.Z   $32, Z2, K1, Z2 // the rank
	VPSUBQ     Z20, Z0, Z0
	VMOVDQA64  Z2, Z3          // carried
	MOVQ       R13, AX
	JMP        inserted

insert:
	VMOVDQA64 (AX), Z4
	VPMINSQ   Z4, Z3, Z3
	VMOVDQA64 Z3, (AX)
	VPSUBQ    Z20, Z4, Z4
	VPMAXSQ   Z4, Z2, Z3
	ADDQ      $64, AX

inserted:
	CMPQ      AX, BX
	JB        insert
	VMOVDQA64 Z3, (BX)
	ADDQ      $64, BX
	CMPQ      BX, R12
	JB        draw
	VMOVDQU64 Z1, (R10)(SI*8)
	MOVQ      R13, R14

	// Each node writes k picks, so that no branch depends on its degree. The next overwrites the excess.
node:
	MOVQ SI, R15
	SHLQ $const_slotShift, R15
	MOVQ (R8)(SI*8), DX
	MOVQ R14, BX
	MOVQ DI, CX

pick:
	MOVQ       (BX), AX
	ADDQ       DX, AX
	PREFETCHT0 (R11)(AX*4)
	ORQ        R15, AX
	MOVQ       AX, (CX)
	INCQ       DX
	ADDQ       $8, CX
	ADDQ       $64, BX
	CMPQ       BX, R12
	JB         pick
	MOVL       (R9)(SI*4), AX
	CMPQ       AX, k+40(FP)
	CMOVQGT    k+40(FP), AX
	LEAQ       (DI)(AX*8), DI
	ADDQ       $8, R14
	INCQ       SI
	TESTQ      $7, SI
	JNZ        node
	CMPQ       SI, $const_chunkNodes
	JLT        nodes
	VZEROUPPER
	RET
