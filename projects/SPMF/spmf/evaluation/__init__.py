"""Miss rate, COCO AP and image quality. Only ``metric`` needs mmengine."""
