"""The paper's four ways to split a clump (section 3.2). `split.split_clump` chooses among them."""
