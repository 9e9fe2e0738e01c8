module example.com/hopfeed/tools

go 1.26.0
