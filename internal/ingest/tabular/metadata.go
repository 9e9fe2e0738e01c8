package tabular

// ParquetFooter returns the names of a Parquet file's columns, and the metadata that its writer added.
func (r *Reader) ParquetFooter(path string) (names []string, metadata map[string]string, err error) {
	files, err := r.find(path)
	if err != nil {
		return nil, nil, err
	}
	c, err := r.open(files[0])
	if err != nil {
		return nil, nil, err
	}
	defer c.close()
	file, columns, err := r.parquetFile(c)
	if err != nil {
		return nil, nil, err
	}
	for _, column := range columns {
		names = append(names, column.name)
	}
	metadata = map[string]string{}
	for _, pair := range file.Metadata().KeyValueMetadata {
		metadata[pair.Key] = pair.Value
	}
	return names, metadata, nil
}
