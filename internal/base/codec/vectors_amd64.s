//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// A kernel has its group in R8, the row's number in R9, the stored row at SI and the decoded row
// at DI. AX counts the values of a row, and BX is where its last vector starts.

#define FETCH(offset) \
	CMPQ       CX, $offset; \
	JLE        fetched;     \
	PREFETCHNTA offset(DX)

// ROWS starts the loop over rows, for vectors of so many values. It prefetches the first lines
// and the last of a later row; past them, the hardware follows on by itself.
#define ROWS(lanes) \
	MOVQ        group_to(R8), DI;          \
	MOVQ        group_values(R8), BX;      \
	SUBQ        $lanes, BX;                \
	MOVQ        group_size(R8), R14;       \
	XORQ        R9, R9;                    \
row:                                       \
	MOVQ        group_ahead(R8), DX;       \
	ADDQ        R9, DX;                    \
	CMPQ        DX, group_indexes+8(R8);   \
	CMOVQGE     R9, DX;                    \
	MOVQ        group_indexes(R8), SI;     \
	MOVQ        (SI)(DX*8), DX;            \
	MOVQ        (SI)(R9*8), SI;            \
	MOVQ        group_rowBytes(R8), CX;    \
	IMULQ       CX, DX;                    \
	IMULQ       CX, SI;                    \
	ADDQ        group_from(R8), DX;        \
	ADDQ        group_from(R8), SI;        \
	PREFETCHNTA (DX);                      \
	FETCH(64); FETCH(128); FETCH(192); FETCH(256); FETCH(320); FETCH(384); FETCH(448); \
fetched:                                   \
	PREFETCHNTA -1(DX)(CX*1);              \
	XORQ        AX, AX;                    \
	TESTQ       R14, R14;                  \
	JNZ         vector;                    \
	MOVQ        group_positions(R8), DI;   \
	MOVL        (DI)(R9*4), DI;            \
	IMULQ       group_width(R8), DI;       \
	SHLQ        $2, DI;                    \
	ADDQ        group_to(R8), DI;          \
vector:

// NEXT ends the loops over vectors and over rows.
#define NEXT(lanes) \
	ADDQ  $lanes, AX;          \
	CMPQ  AX, BX;              \
	JLE   vector;              \
	CMPQ  AX, group_values(R8); \
	MOVQ  BX, AX;              \
	JLT   vector;              \
	MOVQ  group_width(R8), CX; \
	IMULQ R14, CX;             \
	ADDQ  CX, DI;              \
	INCQ  R9;                  \
	CMPQ  R9, group_count(R8); \
	JLT   row;                 \
	VZEROUPPER;                \
	RET

// STORE writes the eight float32 in Y0, in the size that R14 says, and goes on.
#define STORE \
	CMPQ         R14, $2;            \
	JEQ          narrow;             \
	JLT          direct;             \
	VMOVUPS      Y0, (DI)(AX*4);     \
	NEXT(8);                         \
narrow:                              \
	VCVTPS2PH    $0, Y0, (DI)(AX*2); \
	NEXT(8);                         \
direct:                              \
	VMOVNTPS     X0, (DI)(AX*4);     \
	VEXTRACTF128 $1, Y0, X0;         \
	VMOVNTPS     X0, 16(DI)(AX*4);   \
	NEXT(8)

#define BROADCAST(value, x, y) \
	MOVL         $value, AX; \
	VMOVD        AX, x;      \
	VPBROADCASTD x, y

// SCALES points R10 to R13 at the rows of the scales, and fills the constants of SCALE.
#define SCALES(steps) \
	MOVQ     group_width(R8), CX;   \
	MOVQ     group_scales(R8), R10; \
	LEAQ     (R10)(CX*4), R11;      \
	LEAQ     (R11)(CX*4), R12;      \
	LEAQ     (R12)(CX*4), R13;      \
	BROADCAST(steps, X8, Y8);       \
	BROADCAST(const_quietNaN, X9, Y9); \
	VPCMPEQD Y10, Y10, Y10

// SCALE turns the signed codes in Y1 into values in Y0.
#define SCALE \
	VPAND     Y8, Y1, Y0;              \
	VCVTDQ2PS Y0, Y0;                  \
	VMOVUPS   (R10)(AX*4), Y2;         \
	VMOVUPS   (R11)(AX*4), Y3;         \
	VBLENDVPS Y1, (R12)(AX*4), Y2, Y2; \
	VBLENDVPS Y1, (R13)(AX*4), Y3, Y3; \
	VMULPS    Y2, Y0, Y0;              \
	VADDPS    Y3, Y0, Y0;              \
	VPCMPEQD  Y10, Y1, Y1;             \
	VBLENDVPS Y1, Y9, Y0, Y0

// func decodeInt8(rows *group)
TEXT ·decodeInt8(SB), NOSPLIT, $0-8
	MOVQ rows+0(FP), R8
	SCALES(127)
	ROWS(8)
	VPMOVSXBD (SI)(AX*1), Y1
	SCALE
	STORE

// func decodeInt4(rows *group)
TEXT ·decodeInt4(SB), NOSPLIT, $0-8
	MOVQ      rows+0(FP), R8
	SCALES(7)
	MOVQ      $0x0004080c1014181c, AX // the shifts that put each lane's code in its top bits
	VMOVQ     AX, X11
	VPMOVZXBD X11, Y11
	ROWS(8)
	MOVQ         AX, CX
	SHRQ         $1, CX
	VPBROADCASTD (SI)(CX*1), Y1
	VPSLLVD      Y11, Y1, Y1
	VPSRAD       $28, Y1, Y1
	SCALE
	STORE

// func decodeFloat16(rows *group)
TEXT ·decodeFloat16(SB), NOSPLIT, $0-8
	MOVQ rows+0(FP), R8
	ROWS(8)
	VCVTPH2PS (SI)(AX*2), Y0
	STORE

// func decodeBFloat16(rows *group)
TEXT ·decodeBFloat16(SB), NOSPLIT, $0-8
	MOVQ rows+0(FP), R8
	ROWS(8)
	VPMOVZXWD (SI)(AX*2), Y0
	VPSLLD    $16, Y0, Y0
	STORE

// func decodeFloat32(rows *group)
TEXT ·decodeFloat32(SB), NOSPLIT, $0-8
	MOVQ rows+0(FP), R8
	ROWS(8)
	VMOVUPS (SI)(AX*4), Y0
	STORE

// func copyRows(rows *group)
TEXT ·copyRows(SB), NOSPLIT, $0-8
	MOVQ rows+0(FP), R8
	ROWS(32)
	VMOVDQU (SI)(AX*1), Y0
	VMOVDQU Y0, (DI)(AX*1)
	NEXT(32)

// func stream(to, from *byte, bytes int)
TEXT ·stream(SB), NOSPLIT, $0-24
	MOVQ  to+0(FP), DI
	MOVQ  from+8(FP), SI
	MOVQ  bytes+16(FP), CX
	XORQ  AX, AX
	TESTQ $16, DI
	JNZ   single

pairs:
	LEAQ     32(AX), DX
	CMPQ     DX, CX
	JGT      last
	VMOVDQU  (SI)(AX*1), Y0
	VMOVNTDQ Y0, (DI)(AX*1)
	MOVQ     DX, AX
	JMP      pairs

last:
	CMPQ AX, CX
	JEQ  done

single:
	VMOVDQU  (SI)(AX*1), X0
	VMOVNTDQ X0, (DI)(AX*1)
	ADDQ     $16, AX
	JMP      pairs

done:
	VZEROUPPER
	RET

// func endWrites()
TEXT ·endWrites(SB), NOSPLIT, $0-0
	SFENCE
	RET
