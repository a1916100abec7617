package pvesim

// listSDNFabrics has nothing to list, since no fabric can be made here.
func listSDNFabrics(*call) (any, error) {
	return object{"fabrics": []object{}, "nodes": []object{}}, nil
}
