//go:build !purego

#include "go_asm.h"
#include "textflag.h"

#define SPREAD(value, x, y) \
	MOVL         value, AX; \
	VMOVD        AX, x;     \
	VPBROADCASTD x, y

// SHIFT is x ^= x >> by for eight words, with their low halves in Y0 and their high halves in Y1.
#define SHIFT(by) \
	VPSRLD $by, Y0, Y2;      \
	VPSLLD $(32-by), Y1, Y3; \
	VPSRLD $by, Y1, Y4;      \
	VPXOR  Y2, Y0, Y0;       \
	VPXOR  Y4, Y1, Y1;       \
	VPXOR  Y3, Y0, Y0

// PRODUCTS multiplies the low halves by low: the even words go to Y2, the odd ones to Y3. Y1 becomes
// the rest of the high half of each word's product with high:low.
#define PRODUCTS(low, high) \
	VPSHUFD  $0xf5, Y0, Y3; \
	VPMULUDQ low, Y0, Y2;   \
	VPMULUDQ low, Y3, Y3;   \
	VPMULLD  high, Y0, Y4;  \
	VPMULLD  low, Y1, Y1;   \
	VPADDD   Y4, Y1, Y1

// HIGHS and LOWS finish that product in Y1 and Y0.
#define HIGHS \
	VPSHUFD  $0xf5, Y2, Y4;     \
	VPBLENDD $0xaa, Y3, Y4, Y4; \
	VPADDD   Y4, Y1, Y1

#define LOWS \
	VPSHUFD  $0xa0, Y3, Y3; \
	VPBLENDD $0xaa, Y3, Y2, Y0

// This is listUpTo with keyed.Family.Key written out, but for its last step, which leaves the bits
// that are compared as they are.
//
// func listAVX2(positions, numbers *uint32, bar uint32, keys keyed.Family, rows []uint32, ordinals *uint8, lanes *[256][8]uint8) (count int)
TEXT ·listAVX2(SB), NOSPLIT, $0-80
	SPREAD($0x7f4a7c15, X7, Y7)
	SPREAD($0x9e3779b9, X8, Y8)
	SPREAD($0x1ce4e5b9, X9, Y9)
	SPREAD($0xbf58476d, X10, Y10)
	SPREAD($0x133111eb, X11, Y11)
	SPREAD($0x94d049bb, X12, Y12)
	MOVL bar+16(FP), BX
	SPREAD(BX, X13, Y13)
	SPREAD($8, X6, Y6)
	MOVQ         keys+24(FP), AX
	VMOVQ        AX, X14
	VPBROADCASTQ X14, Y14
	VPXOR        Y5, Y5, Y5          // the first position of the eight
	MOVQ         positions+0(FP), DI
	MOVQ         rows_base+32(FP), SI
	MOVQ         rows_len+40(FP), CX // edges left
	MOVQ         ordinals+56(FP), R8
	MOVQ         lanes+64(FP), R9
	MOVQ         numbers+8(FP), R10
	XORQ         BX, BX              // the count

edges:
	MOVQ       $const_listAhead, DX
	CMPQ       CX, DX
	CMOVQLT    CX, DX
	PREFETCHT0 (SI)(DX*4)
	PREFETCHT0 (R8)(DX*1)

	VMOVDQU   (SI), Y0
	VPMOVZXBD (R8), Y1
	PRODUCTS(Y7, Y8)
	VPADDQ    Y14, Y2, Y2
	VPADDQ    Y14, Y3, Y3
	HIGHS; LOWS
	SHIFT(30)
	PRODUCTS(Y9, Y10)
	HIGHS; LOWS
	SHIFT(27)
	PRODUCTS(Y11, Y12)
	HIGHS
	VPSRLD    $1, Y1, Y0
	VPCMPGTD  Y13, Y0, Y1
	VMOVMSKPS Y1, AX
	NOTL      AX
	MOVL      $8, DX
	CMPQ      CX, DX
	CMOVQLT   CX, DX
	BZHIL     DX, AX, AX
	VPMOVZXBD (R9)(AX*8), Y1
	VPERMD    Y0, Y1, Y0
	VMOVDQU   Y0, (R10)(BX*4)
	VPADDD    Y5, Y1, Y1
	VMOVDQU   Y1, (DI)(BX*4)
	POPCNTL   AX, AX
	ADDQ      AX, BX
	VPADDD    Y6, Y5, Y5
	ADDQ      $32, SI
	ADDQ      $8, R8
	SUBQ      $8, CX
	JGT       edges
	MOVQ      BX, count+72(FP)
	VZEROUPPER
	RET

// RANK counts, for eight numbers, that the one in Y8 is below them.
#define RANK(numbers, ranks) \
	VPCMPGTD Y8, numbers, Y9; \
	VPSUBD   Y9, ranks, ranks

// KEEP moves up those of eight positions whose ranks are below Y8, and which R8 has a bit for.
#define KEEP(offset, ranks) \
	VPCMPGTD  ranks, Y8, Y9;      \
	VMOVMSKPS Y9, AX;             \
	ANDL      R8, AX;             \
	SHRQ      $8, R8;             \
	VPMOVZXBD (R9)(AX*8), Y9;     \
	VPERMD    offset(DI), Y9, Y9; \
	VMOVDQU   Y9, (DI)(BX*4);     \
	POPCNTL   AX, AX;             \
	ADDQ      AX, BX

// func narrowAVX2(positions, numbers *uint32, count, k int, lanes *[256][8]uint8) (kept int)
TEXT ·narrowAVX2(SB), NOSPLIT, $0-48
	MOVQ    positions+0(FP), DI
	MOVQ    numbers+8(FP), SI
	MOVQ    count+16(FP), CX
	MOVQ    lanes+32(FP), R9
	MOVQ    $-1, R8
	BZHIQ   CX, R8, R8
	VMOVDQU (SI), Y0
	VMOVDQU 32(SI), Y1
	VMOVDQU 64(SI), Y2
	VMOVDQU 96(SI), Y3
	VPXOR   Y4, Y4, Y4
	VPXOR   Y5, Y5, Y5
	VPXOR   Y6, Y6, Y6
	VPXOR   Y7, Y7, Y7

number:
	VPBROADCASTD -4(SI)(CX*4), Y8
	RANK(Y0, Y4); RANK(Y1, Y5); RANK(Y2, Y6); RANK(Y3, Y7)
	DECQ         CX
	JNZ          number
	MOVQ         k+24(FP), BX
	SPREAD(BX, X8, Y8)
	XORQ         BX, BX
	KEEP(0, Y4); KEEP(32, Y5); KEEP(64, Y6); KEEP(96, Y7)
	MOVQ         BX, kept+40(FP)
	VZEROUPPER
	RET

// func indexAVX2(list []uint32, row uint32) (at int)
TEXT ·indexAVX2(SB), NOSPLIT, $0-40
	MOVQ list_base+0(FP), SI
	MOVQ list_len+8(FP), CX
	MOVL row+24(FP), BX
	SPREAD(BX, X4, Y4)
	XORQ AX, AX

some:
	LEAQ       256(AX), DX
	CMPQ       DX, CX
	JGE        compare
	PREFETCHT0 (SI)(DX*4)
	PREFETCHT0 64(SI)(DX*4)

compare:
	VPCMPEQD  (SI)(AX*4), Y4, Y0
	VPCMPEQD  32(SI)(AX*4), Y4, Y1
	VPCMPEQD  64(SI)(AX*4), Y4, Y2
	VPCMPEQD  96(SI)(AX*4), Y4, Y3
	VPOR      Y0, Y1, Y1
	VPOR      Y2, Y3, Y3
	VPOR      Y1, Y3, Y3
	VPMOVMSKB Y3, DX
	TESTL     DX, DX
	JNZ       eight
	ADDQ      $32, AX
	CMPQ      AX, CX
	JLT       some
	JMP       done

eight:
	VPCMPEQD  (SI)(AX*4), Y4, Y0
	VMOVMSKPS Y0, DX
	ADDQ      $8, AX
	BSFL      DX, DX
	JZ        eight
	LEAQ      -8(AX)(DX*1), AX

done:
	MOVQ AX, at+32(FP)
	VZEROUPPER
	RET
