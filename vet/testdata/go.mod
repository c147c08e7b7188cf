module example.test/shapes

go 1.25.0
