package tabular

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"

	"github.com/klauspost/compress/snappy"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"

	"example.com/hopfeed/internal/base/spool"
)

// maxPageBytes bounds a page that is unpacked here.
const maxPageBytes = 1 << 30

// stumbles reports whether the library may fail on a chunk's pages: it reads only the second of
// Parquet's LZ4 codecs, and no version 2 page that has nothing but gaps.
func stumbles(chunk format.ColumnChunk) bool {
	isV2 := func(pages format.PageEncodingStats) bool { return pages.PageType == format.DataPageV2 }
	m := &chunk.MetaData
	return m.Codec == format.Lz4 || m.Codec == format.Snappy && m.Statistics.NullCount > 0 && slices.ContainsFunc(m.EncodingStats, isV2)
}

func needsUnpacking(file *parquet.File) bool {
	return slices.ContainsFunc(file.Metadata().RowGroups, func(group format.RowGroup) bool { return slices.ContainsFunc(group.Columns, stumbles) })
}

// unpackPages writes a file again, with the pages of those chunks uncompressed.
func unpackPages(file *parquet.File, out *spool.Spool) error {
	footer, protocol := file.Metadata(), new(thrift.CompactProtocol)
	_, err := out.Write([]byte("PAR1"))
	for g := range footer.RowGroups {
		for c := range footer.RowGroups[g].Columns {
			chunk := &footer.RowGroups[g].Columns[c].MetaData
			start, moved := chunk.DataPageOffset, out.Size()
			if chunk.DictionaryPageOffset > 0 {
				start = min(start, chunk.DictionaryPageOffset)
			}
			pages := bufio.NewReader(io.NewSectionReader(file, start, chunk.TotalCompressedSize))
			if !stumbles(footer.RowGroups[g].Columns[c]) && err == nil {
				_, err = io.Copy(out, pages)
			}
			codec := chunk.Codec
			for _, more := pages.Peek(1); more == nil && err == nil; _, more = pages.Peek(1) {
				err = unpackPage(protocol, codec, pages, out)
				chunk.Codec = format.Uncompressed
			}
			chunk.DataPageOffset, chunk.DictionaryPageOffset, chunk.TotalCompressedSize = moved, 0, out.Size()-moved
		}
	}
	encoded, failure := thrift.Marshal(protocol, footer)
	_, full := out.Write(append(binary.LittleEndian.AppendUint32(encoded, uint32(len(encoded))), "PAR1"...))
	return cmp.Or(err, failure, full)
}

func unpackPage(protocol thrift.Protocol, codec format.CompressionCodec, pages *bufio.Reader, out io.Writer) error {
	var header format.PageHeader
	if err := thrift.NewDecoder(protocol.NewReader(pages)).Decode(&header); err != nil {
		return err
	}
	packed, err := io.ReadAll(io.LimitReader(pages, int64(header.CompressedPageSize)))
	if err != nil || int64(header.UncompressedPageSize) > min(maxPageBytes, 256*int64(len(packed))) {
		return cmp.Or(err, errors.New("a page claims more bytes than it can hold"))
	}
	plain, levels := make([]byte, header.UncompressedPageSize), 0
	if v2 := header.DataPageHeaderV2; v2.Valid {
		if levels = int(v2.V.DefinitionLevelsByteLength + v2.V.RepetitionLevelsByteLength); v2.V.IsCompressed.Valid && !v2.V.IsCompressed.V {
			levels = len(packed)
		}
	}
	if header.CRC != 0 && uint32(header.CRC) != crc32.ChecksumIEEE(packed) || !unpack(codec, plain[copy(plain, packed[:levels]):], packed[levels:]) {
		return errors.New("a page of the Parquet file is damaged")
	}
	header.CompressedPageSize, header.CRC = header.UncompressedPageSize, 0
	encoded, err := thrift.Marshal(protocol, &header)
	if err == nil {
		_, err = out.Write(append(encoded, plain...))
	}
	return err
}

func unpack(codec format.CompressionCodec, plain, packed []byte) (ok bool) {
	if codec == format.Snappy && len(packed) > 0 {
		if size, err := snappy.DecodedLen(packed); err != nil || size != len(plain) {
			return false
		}
		_, err := snappy.Decode(plain, packed)
		return err == nil
	}
	if unpackFrames(plain, packed) {
		return true
	}
	n, err := lz4.UncompressBlock(packed, plain)
	return err == nil && n == len(plain)
}

// unpackFrames reads LZ4's blocks that each follow their two sizes, as Hadoop writes them. Other writers
// have put one bare block under the same codec.
func unpackFrames(plain, packed []byte) (ok bool) {
	for len(packed) >= 8 {
		size, packedSize := int(binary.BigEndian.Uint32(packed)), int(binary.BigEndian.Uint32(packed[4:]))
		if size > len(plain) || packedSize > len(packed)-8 {
			return false
		} else if n, err := lz4.UncompressBlock(packed[8:][:packedSize], plain[:size]); err != nil || n != size {
			return false
		}
		plain, packed = plain[size:], packed[8+packedSize:]
	}
	return len(plain)+len(packed) == 0
}
