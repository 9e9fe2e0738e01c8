//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// Go's assembler lacks these instructions. Their operands are numbers of vector registers, with
// the result last.
#define FCVTL(n, d)    WORD $(0x0e217800 | n<<5 | d)         // float16 to float32
#define FCVTN(n, d)    WORD $(0x0e216800 | n<<5 | d)         // float32 to float16
#define SCVTF(n, d)    WORD $(0x4e21d800 | n<<5 | d)         // int32 to float32
#define FMUL(m, n, d)  WORD $(0x6e20dc00 | m<<16 | n<<5 | d)
#define FADD(m, n, d)  WORD $(0x4e20d400 | m<<16 | n<<5 | d)
#define USHL(m, n, d)  WORD $(0x6ea04400 | m<<16 | n<<5 | d) // each lane of n, left by that of m
#define SSHR(by, n, d) WORD $(0x4f000400 | (64-by)<<16 | n<<5 | d)

// A kernel has its group in R0, the row's number in R1, the stored row at R2 and the decoded row
// at R3. R4 counts the R6 values of a row, and R5 is where its last vector starts.

// ROWS starts the loop over rows, for vectors of so many values. It prefetches the first lines
// and the last of a later row; past them, the hardware follows on by itself.
#define ROWS(lanes) \
	MOVD group_to(R0), R3;          \
	MOVD group_values(R0), R6;      \
	SUB  $lanes, R6, R5;            \
	MOVD group_size(R0), R7;        \
	MOVD group_indexes(R0), R14;    \
	MOVD group_indexes+8(R0), R15;  \
	MOVD group_from(R0), R19;       \
	MOVD group_rowBytes(R0), R20;   \
	MOVD ZR, R1;                    \
row:                                \
	MOVD group_ahead(R0), R8;       \
	ADD  R1, R8;                    \
	CMP  R15, R8;                   \
	CSEL GE, R1, R8, R8;            \
	MOVD (R14)(R8<<3), R8;          \
	MOVD (R14)(R1<<3), R2;          \
	MADD R20, R19, R8, R8;          \
	MADD R20, R19, R2, R2;          \
	ADD  R20, R8, R9;               \
	SUB  $1, R9;                    \
	PRFM (R9), PLDL1STRM;           \
	ADD  $512, R8, R4;              \
	CMP  R4, R9;                    \
	CSEL LT, R9, R4, R9;            \
fetch:                              \
	PRFM (R8), PLDL1STRM;           \
	ADD  $64, R8;                   \
	CMP  R9, R8;                    \
	BLT  fetch;                     \
	MOVD ZR, R4;                    \
vector:

// NEXT ends the loops over vectors and over rows.
#define NEXT(lanes) \
	ADD  $lanes, R4;          \
	CMP  R5, R4;              \
	BLE  vector;              \
	CMP  R6, R4;              \
	MOVD R5, R4;              \
	BLT  vector;              \
	MOVD group_width(R0), R8; \
	MADD R7, R3, R8, R3;      \
	ADD  $1, R1;              \
	MOVD group_count(R0), R8; \
	CMP  R8, R1;              \
	BLT  row;                 \
	RET

// LOAD reads the four float32 of an array that belong to the values in hand.
#define LOAD(array, v) \
	ADD  R4<<2, array, R8; \
	VLD1 (R8), [v.S4]

// STORE writes the four float32 in V0, in the size that R7 says, and goes on.
#define STORE \
	MADD  R7, R3, R4, R8; \
	TBZ   $2, R7, narrow; \
	VST1  [V0.S4], (R8);  \
	NEXT(4);              \
narrow:                   \
	FCVTN(0, 0);          \
	VST1  [V0.H4], (R8);  \
	NEXT(4)

#define BROADCAST(value, v) \
	MOVD $value, R8; \
	VDUP R8, v.S4

// SCALES points R10 to R13 at the rows of the scales, and fills the constants of SCALE. Each byte
// of shifts is how far left one lane's code must go to reach the top bits.
#define SCALES(steps, shifts) \
	MOVD  group_width(R0), R8;   \
	MOVD  group_scales(R0), R10; \
	ADD   R8<<2, R10, R11;       \
	ADD   R8<<2, R11, R12;       \
	ADD   R8<<2, R12, R13;       \
	BROADCAST(steps, V16);       \
	BROADCAST(const_quietNaN, V17); \
	BROADCAST(-1, V18);          \
	BROADCAST(shifts, V19);      \
	VUXTL V19.B8, V19.H8;        \
	VUXTL V19.H4, V19.S4

// SCALE turns four codes of so many bits, in R8, into values in V0.
#define SCALE(bits) \
	VDUP  R8, V1.S4;                \
	USHL(19, 1, 1);                 \
	SSHR((32-bits), 1, 1);          \
	VAND  V16.B16, V1.B16, V0.B16;  \
	SCVTF(0, 0);                    \
	SSHR(31, 1, 6);                 \
	LOAD(R10, V2);                  \
	LOAD(R11, V3);                  \
	LOAD(R12, V4);                  \
	LOAD(R13, V5);                  \
	VBIT  V6.B16, V4.B16, V2.B16;   \
	VBIT  V6.B16, V5.B16, V3.B16;   \
	FMUL(2, 0, 0);                  \
	FADD(3, 0, 0);                  \
	VCMEQ V18.S4, V1.S4, V1.S4;     \
	VBIT  V1.B16, V17.B16, V0.B16

// func decodeInt8(rows *group)
TEXT ·decodeInt8(SB), NOSPLIT, $0-8
	MOVD rows+0(FP), R0
	SCALES(127, 0x00081018)
	ROWS(4)
	MOVWU (R2)(R4), R8
	SCALE(8)
	STORE

// func decodeInt4(rows *group)
TEXT ·decodeInt4(SB), NOSPLIT, $0-8
	MOVD rows+0(FP), R0
	SCALES(7, 0x1014181c)
	ROWS(4)
	LSR   $1, R4, R8
	MOVHU (R2)(R8), R8
	SCALE(4)
	STORE

// func decodeFloat16(rows *group)
TEXT ·decodeFloat16(SB), NOSPLIT, $0-8
	MOVD rows+0(FP), R0
	ROWS(4)
	ADD  R4<<1, R2, R8
	VLD1 (R8), [V0.H4]
	FCVTL(0, 0)
	STORE

// func decodeBFloat16(rows *group)
TEXT ·decodeBFloat16(SB), NOSPLIT, $0-8
	MOVD rows+0(FP), R0
	ROWS(4)
	ADD   R4<<1, R2, R8
	VLD1  (R8), [V0.H4]
	VUXTL V0.H4, V0.S4
	VSHL  $16, V0.S4, V0.S4
	STORE

// func decodeFloat32(rows *group)
TEXT ·decodeFloat32(SB), NOSPLIT, $0-8
	MOVD rows+0(FP), R0
	ROWS(4)
	LOAD(R2, V0)
	STORE

// func copyRows(rows *group)
TEXT ·copyRows(SB), NOSPLIT, $0-8
	MOVD rows+0(FP), R0
	ROWS(16)
	ADD  R4, R2, R8
	VLD1 (R8), [V0.B16]
	ADD  R4, R3, R8
	VST1 [V0.B16], (R8)
	NEXT(16)
